"""What `polyglue env` serves: MDPs one after another, or a shell to load them from."""

import itertools
from collections.abc import Sequence
from functools import partial

from polyglue.experiments.cells import Mdp
from polyglue.experiments.config.loading import make_environment
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.protocol import derive_seeds, offer_seed
from polyglue.experiments.registry import mdp_names
from rlglue_bridge import Action, Environment, PolyglueError, Transition
from rlglue_bridge.interfaces import CutOff, EnvironmentWrapper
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
        offer_seed(environment.env_message, derive_seeds(seed, mdp.name)[1])
    return environment


class Rotation(EnvironmentWrapper):
    """Each init moves to the next MDP, and to the first again after the last.

    Between MDPs, a message is for the one that is about to start.
    """

    def __init__(self, mdps: Sequence[Mdp], seed: int | None) -> None:
        self._order = itertools.cycle([_open(mdp, seed) for mdp in mdps])
        super().__init__(next(self._order))
        self._is_live = False

    def env_init(self) -> str:
        if self._is_live:
            self.environment = next(self._order)
        self._is_live = True
        return self.environment.env_init()

    def env_step(self, action: Action) -> Transition:
        try:
            return self.environment.env_step(action)
        except CutOff:
            raise PolyglueError(
                "the task truncated an episode, which the wire cannot signal; cut episodes off "
                "with the experiment's --episode-limit, or use `polyglue run`"
            ) from None

    def env_cleanup(self) -> None:
        self.environment.env_cleanup()
        if self._is_live:
            self.environment, self._is_live = next(self._order), False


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
