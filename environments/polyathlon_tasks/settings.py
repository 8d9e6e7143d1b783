"""The Polyathlon's settings: one names a task, and the others may vary it."""

import re
from dataclasses import dataclass, fields, replace
from typing import Literal

from polyglue.environments.polyathlon_tasks.codes import ACTIONS
from polyglue.environments.polyathlon_tasks.competition import TASKS
from polyglue.environments.polyathlon_tasks.fresh import fresh_task
from polyglue.environments.polyathlon_tasks.task import Task
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.settings import Settings, setting

LAST_FRESH = 2**63 - 1
_UNCHANGED = (0, 1, 2, 3, 4, 5)


def fresh_number(digits: str) -> int:
    """The N of `freshN`, checked."""
    significant = digits.lstrip("0") or "0"
    if len(significant) > len(str(LAST_FRESH)) or int(significant) > LAST_FRESH:
        raise PolyglueError(f"the number of a fresh task is at most 2^63 - 1 ({LAST_FRESH})")
    return int(significant)


def named_task(name: str) -> Task:
    """The task called `proving4`, `fresh17` or the like."""
    if match := re.fullmatch("fresh([0-9]+)", name.lower()):
        return fresh_task(fresh_number(match[1]))
    if name.lower() not in TASKS:
        raise unknown("Polyathlon MDP", name, [*TASKS, "fresh1"])
    return TASKS[name.lower()]


@dataclass(frozen=True)
class PolyathlonSettings(Settings):
    """A setting left at None keeps the named MDP's own value."""

    mdp: str = setting("proving1", "training0 to 5, proving1 to 13, testing1 to 20, or freshN")
    action_order: tuple[int, ...] = setting(
        _UNCHANGED, "action i acts as the MDP's action_order[i]", 0, 5
    )
    input_order: tuple[int, ...] = setting(
        _UNCHANGED, "input i shows the MDP's input_order[i]", 0, 5
    )
    map: Literal["cup", "gate", "house"] | None = setting(
        None, "grid world, cat and mouse: the barriers and the goal"
    )
    cat: Literal["stalker", "ghost", "planner"] | None = setting(
        None, "cat and mouse: how the cat hunts"
    )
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
        self.task()

    def task(self) -> Task:
        """The named task with the other settings applied."""
        task = named_task(self.mdp)
        dynamics, family = task.dynamics, task.dynamics.family
        for name in ("action_order", "input_order"):
            if sorted(order := getattr(self, name)) != sorted(_UNCHANGED):
                raise PolyglueError(f"{name} must hold each of 0 to 5 once, not {list(order)}")
        for field in fields(self):
            if field.default is None and (value := getattr(self, field.name)) is not None:
                if field.name not in family.parameters:
                    raise PolyglueError(
                        f"{field.name} does not apply to {self.mdp} ({family.title})"
                    )
                count = len(dynamics.means)
                if isinstance(value, tuple | list) and len(value) != count:
                    raise PolyglueError(f"{field.name} needs {count} values, not {len(value)}")
                dynamics = replace(dynamics, **{field.name: value})
        primitives = tuple(task.primitives[action] for action in self.action_order)
        return replace(
            task,
            dynamics=dynamics,
            primitives=primitives + task.primitives[ACTIONS:],
            inputs=tuple(task.inputs[place] for place in self.input_order),
        )
