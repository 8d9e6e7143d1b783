"""The Polyathlon as an Environment: settings pick a row of the MDP table, and may vary it."""

from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from polyglue.environments.polyathlon.dynamics import start, step
from polyglue.environments.polyathlon.mdps import MAPS, MDPS, Mdp
from polyglue.environments.polyathlon.recipes import flatten
from polyglue.environments.polyathlon.state import ACTIONS, DRAWS, FEATURES, INPUTS, PolyathlonState
from rlglue_bridge.compiled import CompiledEnvironment, EnvironmentKernels
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.settings import Settings, setting

_UNCHANGED = (0, 1, 2, 3, 4, 5)


@dataclass(frozen=True)
class PolyathlonSettings(Settings):
    """A setting left at None keeps the named MDP's own value."""

    mdp: str = setting("proving1", "training0 to training5, or proving1 to proving13")
    action_order: tuple[int, ...] = setting(
        _UNCHANGED, "action i acts as the MDP's action_order[i]", 0, 5
    )
    input_order: tuple[int, ...] = setting(
        _UNCHANGED, "input i shows the MDP's input_order[i]", 0, 5
    )
    map: Literal["cup", "gate", "house"] | None = setting(
        None, "grid world, cat and mouse: the barriers and the goal"
    )
    cat: Literal["stalker", "ghost"] | None = setting(None, "cat and mouse: how the cat hunts")
    step_reward: float | None = setting(None, "cat and mouse: paid on each step", -1e6, 1e6)
    goal_reward: float | None = setting(None, "cat and mouse: added at the goal", -1e6, 1e6)
    caught_reward: float | None = setting(None, "cat and mouse: added when caught", -1e6, 1e6)
    means: tuple[float, ...] | None = setting(
        None, "bandits: of each arm, or each part of the context", 0, 1
    )
    deviations: tuple[float, ...] | None = setting(
        None, "bandits: the matching standard deviations", 0, 1e6
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.row()

    def row(self) -> Mdp:
        """The named MDP with the other settings applied."""
        if (mdp := MDPS.get(self.mdp.lower())) is None:
            raise unknown("Polyathlon MDP", self.mdp, MDPS)
        for name in ("action_order", "input_order"):
            if sorted(order := getattr(self, name)) != sorted(_UNCHANGED):
                raise PolyglueError(f"{name} must hold each of 0 to 5 once, not {list(order)}")
        for field in fields(self):
            if field.default is None and (value := getattr(self, field.name)) is not None:
                if field.name not in mdp.family.parameters:
                    raise PolyglueError(
                        f"{field.name} does not apply to {self.mdp} ({mdp.family.title})"
                    )
                if isinstance(value, tuple | list) and len(value) != ACTIONS:
                    raise PolyglueError(f"{field.name} needs {ACTIONS} values, not {len(value)}")
                mdp = replace(mdp, **{field.name: value})
        primitives = tuple(mdp.primitives[action] for action in self.action_order)
        return replace(
            mdp,
            primitives=primitives + mdp.primitives[ACTIONS:],
            inputs=tuple(mdp.inputs[place] for place in self.input_order),
        )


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
        mdp = self.settings.row()
        recipe = flatten(mdp.inputs)
        draws = {DRAWS.index(name) for name in mdp.family.draws.split()}
        draws |= {index for index in recipe.signals.tolist() if index < FEATURES}
        return PolyathlonState(
            rng=rng,
            family=mdp.family.code,
            hidden=np.zeros(mdp.family.variables),
            signals=np.zeros(FEATURES + INPUTS),
            draws=np.array(sorted(draws), dtype=np.int64),
            recipe=recipe,
            primitives=np.array(mdp.primitives, dtype=np.int64),
            primitive_count=mdp.family.primitives,
            goal=np.array(MAPS[mdp.map].goal, dtype=np.float64),
            barriers=np.array(MAPS[mdp.map].barriers, dtype=np.float64),
            ghost=mdp.cat == "ghost",
            step_reward=mdp.step_reward,
            goal_reward=mdp.goal_reward,
            caught_reward=mdp.caught_reward,
            means=np.array(mdp.means, dtype=np.float64),
            deviations=np.array(mdp.deviations, dtype=np.float64),
        )
