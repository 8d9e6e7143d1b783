"""A task in words, for `polyglue list`."""

from collections.abc import Iterator

from polyglue.environments.polyathlon_tasks import codes
from polyglue.environments.polyathlon_tasks.task import CAT_AND_MOUSE, Dynamics, Task

_TO_THE_GOAL = {"a step": -1.0, "at the goal": 0.0}
_REWARDS = {
    codes.MOUNTAIN_CAR: _TO_THE_GOAL,
    codes.ACROBOT: _TO_THE_GOAL,
    codes.GRID_WORLD: _TO_THE_GOAL,
    codes.POLE_BALANCING: {"a step": 1.0, "on failing": -1.0},
    codes.POLE_SWING_UP: {"a step": -0.001, "at the top": 1.0, "off the track": -1.0},
}


def describe(task: Task) -> Iterator[tuple[str, str]]:
    """A heading and a line of text for each part of a task. docs/polyathlon.md has the notation."""
    dynamics, family = task.dynamics, task.dynamics.family
    if family == CAT_AND_MOUSE:
        yield "Dynamics", f"{family.title}: map={dynamics.map}, cat={dynamics.cat}"
    else:
        yield "Dynamics", str(dynamics)
    if family.code == codes.CONTEXT_BANDIT:
        shown = "the one shown" if dynamics.context_matters else "a new one, not the one shown"
        yield "Context", f"an arm pays from {shown}"
    for arm, (part, centre, peak, slope, noise) in enumerate(dynamics.tents):
        yield f"Arm {arm}", f"{peak:g} - {slope:g} |s{part} - {centre:g}|, ± {noise / 2:g}"
    yield "Rewards", _rewards(task)
    moves = (
        "random" if primitive == codes.ANY else family.primitives[primitive]
        for primitive in task.primitives[: codes.ACTIONS]
    )
    yield "Actions", ", ".join(moves)
    for place, formula in enumerate(task.inputs):
        yield f"Input {place}", formula.text(family.features)


def _rewards(task: Task) -> str:
    scale, shift = task.reward_scale, task.reward_shift
    if outcomes := _outcomes(task.dynamics):
        paid = ((round(scale * reward + shift, 9) + 0, when) for when, reward in outcomes.items())
        return ", ".join(f"{reward:g} {when}" for reward, when in paid)
    return "the arm's" + f", times {scale:g}" * (scale != 1) + f", plus {shift:g}" * (shift != 0)


def _outcomes(dynamics: Dynamics) -> dict[str, float]:
    if dynamics.family != CAT_AND_MOUSE:
        return _REWARDS.get(dynamics.family.code, {})
    step = dynamics.step_reward
    return {
        "a step": step,
        "at home": step + dynamics.goal_reward,
        "when caught": step + dynamics.caught_reward,
    }
