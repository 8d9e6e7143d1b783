"""The options of `polyglue tune`: its own, and those of `RunConfig` that suit a search."""

import inspect
import shlex
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from polyglue.experiments.config import run_config
from polyglue.experiments.config.parsing import checked_seeds, parse_count
from polyglue.experiments.config.run_config import AGENT_FORMS, Count, Flag, Player, RunConfig
from polyglue.experiments.formatting import seeds_text
from polyglue.experiments.tuning.ranges import RANGE_FORMS, read_ranges
from rlglue_bridge.errors import PolyglueError

MAX_TRIALS = 10_000
TEST_SEEDS = 10
_SHARED = "settings steps transport jobs out timeout episode_limit cpu_limit memory_limit"
_SHARED += " evaluate scheduler debug quiet"
_DEFAULTS = {"transport": "direct"}  # which gives the same numbers sooner

Seeds = int | str | Iterable[int | str]


class TuneConfig:
    """A search, checked and typed. `search` and `test` are the runs on its two sides."""

    def __init__(
        self,
        what: Player | Sequence[Player] | Mapping[str, Player],
        agent: Annotated[Player, Flag("AGENT", AGENT_FORMS, ("--agent", "-a"))],
        ranges: Annotated[
            Mapping[str, Any] | Sequence[str] | None,
            Flag("KEY=RANGE", f"A setting to search: {RANGE_FORMS}.", ("--range",), True),
        ] = None,
        *,
        trials: Annotated[Count, Flag("N", "How many settings to try, in all.")] = 30,
        seeds: Annotated[
            Seeds, Flag("0|0-4|1,7", "Each trial's seeds. Default: 0-2.", ("--seeds",), True)
        ] = "0-2",
        test: Annotated[
            Player | Sequence[Player] | Mapping[str, Player],
            Flag(
                "WHAT", "Tasks for the final test. Default: every third is kept for it.", (), True
            ),
        ] = (),
        test_seeds: Annotated[
            Seeds | None, Flag("5-9", f"Its seeds. Default: the next {TEST_SEEDS}.", (), True)
        ] = None,
        **options: Any,
    ) -> None:
        options = _DEFAULTS | options
        self.search = RunConfig(what, agent, seeds=seeds, **options)
        if len(self.search.agents) > 1 or any(v[1:] for v in self.search.settings.values()):
            raise PolyglueError("tuning takes one agent, and one value for each fixed setting")
        self.ranges = read_ranges(ranges)
        self.trials = parse_count("trials", trials, high=MAX_TRIALS)
        after = self.search.seeds[-1] + 1
        unseen = checked_seeds(
            range(after, after + TEST_SEEDS) if test_seeds is None else test_seeds
        )
        if seen := set(unseen) & set(self.search.seeds):
            raise PolyglueError(f"the test's seeds must be new, and {seeds_text(seen)} is searched")
        self.test = RunConfig(test or what, agent, seeds=unseen, **options)
        words = shlex.split(self.search.command)[2:]
        words += [word for key, one in self.ranges.items() for word in ("--range", f"{key}={one}")]
        words += ["--trials", str(self.trials), "--test-seeds", seeds_text(unseen)]
        if test:
            tasks = shlex.split(self.test.command)[2:]
            words += [word for task in tasks[: tasks.index("--agent")] for word in ("--test", task)]
        elif len(mdps := self.search.mdps) > 1:
            self.test.mdps = mdps[2::3] or mdps[1:]
            self.search.mdps = [mdp for mdp in mdps if mdp not in self.test.mdps]
        self.search.command = self.test.command = shlex.join(["polyglue", "tune", *words])


_OWN = list(inspect.signature(TuneConfig).parameters.values())[:-1]
_HINTS = typing.get_type_hints(TuneConfig.__init__)  # without the flags
_TAKEN = [run_config.SIGNATURE.parameters[name] for name in _SHARED.split()]
SIGNATURE = inspect.Signature(
    [parameter.replace(annotation=_HINTS[parameter.name]) for parameter in _OWN]
    + [one.replace(default=_DEFAULTS.get(one.name, one.default)) for one in _TAKEN]
)
FLAGS: dict[str, Flag] = {one.name: one.annotation.__metadata__[0] for one in _OWN[1:]}
FLAGS |= {one.name: run_config.FLAGS[one.name] for one in _TAKEN}
