"""`polyglue experiment`: the proving protocol against any core. It sends the agent no messages."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.manifest import record_run
from polyglue.experiments.cells import CellOutput, CellResult, Mdp, Target
from polyglue.experiments.config.parsing import expand_sweep, parse_seeds
from polyglue.experiments.episodes import Episodes, Outcome
from polyglue.experiments.protocol import spend_budget
from rlglue_bridge.errors import PolyglueError, notify, one_line
from rlglue_bridge.remote import RemoteCore
from rlglue_bridge.rlviz.shell import ShellDriver

Round = tuple[Mdp, Callable[[], None]]  # an MDP, and what to do before its RL_init


def shell_rounds(
    driver: ShellDriver, entries: Sequence[str], pairs: Sequence[str], steps: int, limit: int
) -> list[Round]:
    """A round for each entry and each combination of values. `0-5` is six values of an int."""
    rounds: list[Round] = []
    for entry in map(driver.find, entries):
        sweep: dict[str, list[object]] = {}
        for pair in pairs:
            alias, _, value = (part.strip() for part in pair.partition("="))
            is_span = driver.catalogue[entry].type_of(alias) is int and not value.startswith("-")
            sweep.setdefault(alias, []).extend(parse_seeds(value) if is_span else [value])
        for values in expand_sweep(sweep):
            driver.holder(entry, values)  # refuses a bad value before the first round
            shown = ",".join(f"{alias}={value}" for alias, value in values.items())
            mdp = Mdp(
                f"{entry}[{shown}]" if shown else entry, Target("shell"), values, steps, limit
            )
            rounds.append((mdp, partial(driver.load, entry, values)))
    return rounds


def require_unused(out: Path | None) -> None:
    """An experiment cannot resume, since it does not know what it is playing."""
    if out and (out / store.MANIFEST).exists():
        raise PolyglueError(f"{out} already holds results; use another --out")


def play_rounds(
    core: RemoteCore, rounds: Sequence[Round], agent: str, out: Path | None, command: str
) -> Path:
    """Play the rounds, storing each as it ends. Returns the results folder."""
    folder = out or store.new_folder("experiment")
    with store.writing_to(folder):
        agents = {agent: {"target": "remote", "settings": {}}}
        mdps = {mdp.name: mdp.definition() for mdp, _ in rounds}
        record_run(folder, agents, mdps, {"command": command, "seeds": "0"})
        try:
            for number, (mdp, prepare) in enumerate(rounds, start=1):
                result = CellResult(agent, mdp.name, 0, 0)
                try:
                    prepare()
                    output = _play(core, mdp, result)
                except PolyglueError as fault:
                    result.status, result.error = fault.status, one_line(fault)
                    store.write_cell(folder, CellOutput(result))
                    raise
                store.write_cell(folder, output)
                notify(f"{number}/{len(rounds)}: {mdp.name} earned {result.total_reward:,.2f}")
        finally:
            store.write_summary(folder, store.read_cells(folder))
    return folder


def _play(core: RemoteCore, mdp: Mdp, result: CellResult) -> CellOutput:
    episodes = Episodes(mdp.steps)
    core.RL_init()
    start = time.perf_counter()  # the first init also waits for the other programs to be started
    spend_budget(core, mdp.steps, mdp.episode_limit, episodes)
    core.RL_cleanup()
    result.seconds, result.steps = time.perf_counter() - start, mdp.steps
    output = CellOutput(result)
    # A core reports whole episodes, and nothing finer.
    Outcome(episodes, episodes.per_bin(episodes.returns)).enter_into(output, mdp)
    return output
