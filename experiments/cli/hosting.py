"""What `polyglue env` serves: MDPs one after another, or a shell to load them from."""

from collections.abc import Sequence
from functools import partial

from polyglue.experiments.cells import Mdp
from polyglue.experiments.config.loading import make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.config.validation import check_settings
from polyglue.experiments.protocol import derive_seeds
from polyglue.experiments.registry import mdp_names
from rlglue_bridge import Action, Environment, Observation, PolyglueError, Transition
from rlglue_bridge.interfaces import CutOff
from rlglue_bridge.rlviz.messages import ParameterHolder
from rlglue_bridge.rlviz.shell import Entry, EnvironmentShell

# What the 2009 trainers look for: entry, parameter, its alias, and the MDPs that it numbers.
_TRAINERS = (
    (
        "TrainingPolyathlon - Java",
        "whichDomain {0,1,2,3,4,5}",
        "whichDomain",
        "polyathlon-training",
    ),
    ("GeneralizedHelicopter - Java", "ParameterSet [0,9]", "pnum", "helicopter-training"),
)


def _open(mdp: Mdp, seed: int | None) -> Environment:
    environment = make_environment(mdp)
    if seed is not None:
        environment.env_message(f"seed {derive_seeds(seed, mdp.name)[1]}")
    return environment


class Rotation(Environment):
    """Each init moves to the next MDP, and to the first again after the last."""

    def __init__(self, mdps: Sequence[Mdp], seed: int | None) -> None:
        for mdp in mdps:
            check_settings(mdp)
        self._environments = [_open(mdp, seed) for mdp in mdps]
        self._inits = 0
        self._current = self._environments[0]
        self._is_live = False

    def _next(self) -> Environment:
        return self._environments[self._inits % len(self._environments)]

    def env_init(self) -> str:
        self._current, self._is_live = self._next(), True
        self._inits += 1
        return self._current.env_init()

    def env_start(self) -> Observation:
        return self._current.env_start()

    def env_step(self, action: Action) -> Transition:
        try:
            return self._current.env_step(action)
        except CutOff:
            raise PolyglueError(
                "the task truncated an episode, which the wire cannot signal; cut episodes off "
                "with the experiment's --episode-limit, or use `polyglue run`"
            ) from None

    def env_cleanup(self) -> None:
        self._is_live = False
        self._current.env_cleanup()

    def env_message(self, message: str) -> str | None:
        """Between MDPs, a message is for the one that is about to start."""
        return (self._current if self._is_live else self._next()).env_message(message)


def bundled_shell(extra: Sequence[Mdp], seed: int | None) -> EnvironmentShell:
    """The 2009 trainers' entries, each bundled MDP under its own name, and any `extra` ones."""

    def numbered(name: str, mdps: list[Mdp], holder: ParameterHolder) -> Environment:
        number = holder.get(name) if holder.parameters else 0
        if not (isinstance(number, int) and 0 <= number < len(mdps)):
            raise PolyglueError(f"{name} must be from 0 to {len(mdps) - 1}, not {number}")
        return _open(mdps[number], seed)

    def fixed(mdp: Mdp, holder: ParameterHolder) -> Environment:
        return _open(mdp, seed)

    catalogue = {}
    for entry, name, alias, suite in _TRAINERS:
        holder = ParameterHolder({name: (0, "0")}, [(name, name), (alias, name)])
        catalogue[entry] = Entry(holder, partial(numbered, name, find_mdps([suite])))
    for mdp in (*find_mdps(mdp_names()), *extra):
        # The trainers split the catalogue at these two characters.
        listed = mdp.name.replace(":", " ").replace("=", " ")
        catalogue[listed] = Entry(ParameterHolder(), partial(fixed, mdp))
    return EnvironmentShell(catalogue)
