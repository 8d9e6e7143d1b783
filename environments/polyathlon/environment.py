"""The Polyathlon as an Environment."""

import numpy as np

from polyglue.environments.polyathlon.dynamics import start, step
from polyglue.environments.polyathlon.recipes import flatten
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks import codes
from polyglue.environments.polyathlon_tasks.maps import MAPS
from polyglue.environments.polyathlon_tasks.settings import PolyathlonSettings
from polyglue.environments.polyathlon_tasks.task import GRID_WORLD, Task, Tent
from rlglue_bridge.compiled import CompiledEnvironment, EnvironmentKernels


class Polyathlon(CompiledEnvironment[PolyathlonSettings, PolyathlonState]):
    """The 2009 Polyathlon: unrelated MDPs, each disguised as six inputs and six actions."""

    settings_type = PolyathlonSettings
    kernels = EnvironmentKernels(start, step)
    # The original's text, double spaces included.
    task_spec = (
        "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1.0 OBSERVATIONS"
        "  DOUBLES (6 0.0 1.0)  ACTIONS INTS (0 5)  REWARDS (-1.0 1.0)  EXTRA EnvName:Polyathlon"
    )

    def build(self, rng: np.random.Generator) -> PolyathlonState:
        """The state of the task that the settings name, freshly loaded."""
        return load_task(self.settings.task(), rng)


def load_task(task: Task, rng: np.random.Generator) -> PolyathlonState:
    """A task in the form that the kernels play."""
    dynamics, recipe = task.dynamics, flatten(task)
    family, world = dynamics.family, MAPS[dynamics.map]
    draws = {codes.DRAWS.index(name) for name in family.draws.split()}
    draws |= {index for index in recipe.signals.tolist() if index < codes.FEATURES}
    if codes.ANY in task.primitives:
        draws.add(codes.K)
    if dynamics.arms == codes.TESTING_ARMS:
        draws.add(codes.Z)
    body = world.walker if family == GRID_WORLD else world.mouse
    return PolyathlonState(
        rng=rng,
        family=family.code,
        hidden=np.zeros(family.variables),
        signals=np.zeros(codes.FEATURES + codes.INPUTS),
        draws=np.array(sorted(draws), dtype=np.int64),
        recipe=recipe,
        primitives=np.array(task.primitives, dtype=np.int64),
        primitive_count=dynamics.primitive_count,
        reward_scale=task.reward_scale,
        reward_shift=task.reward_shift,
        force=dynamics.force,
        gravity=dynamics.gravity,
        length=dynamics.length,
        origins=np.array([*body, *world.cat], dtype=np.float64),
        goal=np.array(world.goal, dtype=np.float64),
        barriers=np.array(world.barriers, dtype=np.float64),
        cat=codes.CATS.index(dynamics.cat),
        step_reward=dynamics.step_reward,
        goal_reward=dynamics.goal_reward,
        caught_reward=dynamics.caught_reward,
        means=np.array(dynamics.means, dtype=np.float64),
        deviations=np.array(dynamics.deviations, dtype=np.float64),
        arms=dynamics.arms,
        tents=np.array(dynamics.tents, dtype=np.float64).reshape(-1, len(Tent._fields)),
        context_matters=dynamics.context_matters,
    )
