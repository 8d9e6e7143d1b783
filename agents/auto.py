"""`auto`: picks a bundled learner from the task spec alone, and is then that learner.

    discrete actions, and up to 6 inputs or ints alone up to 16     `ace`
    other discrete actions                                          `dqn`
    real actions, or more int actions than can be listed            `sac`

Tile coding learns fastest where a few inputs can be cut finely, and networks where there are many.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

import polyglue.agents
from polyglue.agents.ace import Ace
from polyglue.agents.deep.dqn import Dqn
from polyglue.agents.deep.sac import Sac
from rlglue_bridge.compiled import AgentState, CompiledAgent
from rlglue_bridge.compiled.saving import SavedAgent
from rlglue_bridge.errors import PolyglueError, UnsuitableTask, notify
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import TaskSpec
from rlglue_bridge.taskspec_parser import parse_task_spec

Learner = CompiledAgent[Any, Any]

LEARNERS: dict[str, type[Learner]] = {"ace": Ace, "dqn": Dqn, "sac": Sac}
_FEW_INPUTS, _FEW_INT_INPUTS = 6, 16


def pick_learner(spec: TaskSpec) -> str:
    """The name of the learner for a task. Raises UnsuitableTask if there is none."""
    inputs = spec.observations
    few = inputs.size <= (_FEW_INPUTS if inputs.double_count else _FEW_INT_INPUTS)
    for name in ("ace", "dqn", "sac") if few else ("dqn", "sac"):
        try:
            LEARNERS[name]().check(spec)
            return name
        except UnsuitableTask as error:
            refusal = error
    raise refusal


def _bundled_class(saved: SavedAgent) -> type[Learner]:
    """The class that wrote a file. It is looked for among the bundled agents alone."""
    classes = list(LEARNERS.values())
    modules = pkgutil.walk_packages(polyglue.agents.__path__, "polyglue.agents.")
    while not (found := [each for each in classes if each.__name__ == saved.agent]):
        if (module := next(modules, None)) is None:
            raise PolyglueError(f"{saved.path} holds a saved {saved.agent}, which is not bundled")
        members = vars(importlib.import_module(module.name)).values()
        classes = [each for each in members if isinstance(each, type) and hasattr(each, "kernels")]
    return found[0]


class Auto(CompiledAgent[Settings, AgentState]):
    """Picks `ace`, `dqn` or `sac` for each task. It saves that learner's file, and loads any."""

    learner: Learner  # from the first init or load on; it shares this agent's state
    _announced = ""

    def choice(self, spec: TaskSpec) -> str | None:
        """The learner that an init would pick, or None where a loaded one goes on."""
        return None if self._saved else pick_learner(spec)

    def check(self, spec: TaskSpec) -> None:
        """It takes what any of its learners takes."""
        if self.choice(spec) is None:
            self.learner.check(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> AgentState:
        """The state that the learner would build for itself."""
        if name := self.choice(spec):
            if name != self._announced:
                notify(f"auto picks {name}")
            self.learner, self._announced = LEARNERS[name](), name
        learner = self.learner
        learner.state = learner.build(spec, rng)
        learner._bind(spec)
        self.kernels, self.renamed_fields = learner.kernels, learner.renamed_fields
        state: AgentState = learner.state
        return state

    def save(self, path: str | Path) -> None:
        """Write the learner's own file."""
        if not self._is_ready:
            raise self._before_init()
        self.learner._task_spec = self._task_spec
        self.learner.save(path)

    def load(self, path: str | Path) -> None:
        """Be the bundled agent in `path`, now and at each init that follows."""
        saved = SavedAgent(Path(path))
        if self._in_use and self.spec:
            saved.check_fits(self.spec)
        learner = _bundled_class(saved)(seed=self.seed)
        learner.freeze(self._frozen)
        learner.load(path)
        self.learner, self._saved, self._task_spec = learner, saved, saved.task_spec
        self.kernels, self.state = learner.kernels, learner.state
        self._bind(parse_task_spec(saved.task_spec))
