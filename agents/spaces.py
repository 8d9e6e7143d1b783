"""How agents size themselves from a task spec: scaled inputs and numbered actions."""

import itertools
import math

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Floats3, State, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.taskspec import TaskSpec

MAX_ACTIONS = 4096
_AS_GOOD_AS_INFINITE = 1e30  # some tasks write the largest float32 for "unbounded"
_CALIBRATION_STEPS = 2000
TRIMMED = 4  # values at each end, where a scaler is to withstand wild ones


def require_inputs(spec: TaskSpec, most: int) -> None:
    """Refuse observations that hold no numbers, or more than `most`. Chars are ignored."""
    if not 1 <= spec.observations.size <= most:
        raise UnsuitableTask(
            f"it needs 1 to {most:,} numeric inputs, and the task has {spec.observations.size:,}"
        )


def discrete_actions(spec: TaskSpec) -> Floats2:
    """Every combination of the int actions, as the rows of an array (actions, ints)."""
    space = spec.actions
    if space.double_count or space.chars or not space.int_count:
        raise UnsuitableTask(f"it needs discrete actions, and the task's are {str(space)[:60]!r}")
    low, high = space.bounds()
    if not space.is_bounded:
        raise UnsuitableTask("it needs bounds on the actions, and the task spec gives none")
    if np.log(high - low + 1).sum() > math.log(MAX_ACTIONS + 0.5):
        raise UnsuitableTask(f"it handles at most {MAX_ACTIONS:,} actions, and the task has more")
    choices = (range(int(first), int(last) + 1) for first, last in zip(low, high, strict=True))
    return np.array(list(itertools.product(*choices)), dtype=np.float64)


@kernel(inline="always")
def write_action(actions: Floats2, choice: int, action: Floats) -> None:
    """Copy row `choice` of `actions` into `action`."""
    for part in range(len(action)):
        action[part] = actions[choice, part]


class InputScaler(State):
    """Maps each input onto [0, 1].

    A bounded input is scaled linearly, and one with equal bounds reads 0.5. An unbounded one is
    standardised by the mean and deviation of the first observations, then squashed. Those may
    be trimmed of their most extreme values.
    """

    low: Floats  # NaN where the input is unbounded
    width: Floats
    mean: Floats
    squares: Floats  # summed squared deviations from the mean
    seen: Floats
    extremes: Floats3  # (inputs, 2, trimmed): the highest values, and the lowest negated
    scaled: Floats  # the latest observation


def input_scaler(spec: TaskSpec, trimmed: int = 0) -> InputScaler:
    """A scaler for the task's observations, which leaves out `trimmed` values at each end."""
    low, high = spec.observations.bounds()
    bounded = np.maximum(np.abs(low), np.abs(high)) < _AS_GOOD_AS_INFINITE
    low, high = np.where(bounded, low, np.nan), np.where(bounded, high, np.nan)
    constant = low == high
    mean, squares, seen, scaled = np.zeros((4, len(low)))
    return InputScaler(
        low=low - 0.5 * constant,
        width=high - low + constant,
        mean=mean,
        squares=squares,
        seen=seen,
        extremes=np.full((len(low), 2, trimmed), -np.inf),
        scaled=scaled,
    )


@kernel
def displace(highest: Floats, value: float) -> float:
    """Offer `value` to a list of the highest values, in falling order. Returns what drops out."""
    for place in range(len(highest)):
        highest[place], value = max(highest[place], value), min(highest[place], value)
    return value


@kernel
def _calibrate(scaler: InputScaler, i: int, x: float) -> None:
    x = displace(scaler.extremes[i, 0], x)
    x = -displace(scaler.extremes[i, 1], -x) if math.isfinite(x) else x
    if math.isfinite(x):  # it is not while the lists are filling
        scaler.seen[i] += 1
        step = x - scaler.mean[i]
        scaler.mean[i] += step / scaler.seen[i]
        scaler.squares[i] += step * (x - scaler.mean[i])


@kernel
def scale_inputs(scaler: InputScaler, observation: Floats, learn: bool) -> None:
    """Fill `scaler.scaled`. A value outside its declared bounds lands outside [0, 1]."""
    for i in range(len(observation)):
        x = observation[i]
        if not math.isnan(scaler.low[i]):
            scaler.scaled[i] = (x - scaler.low[i]) / scaler.width[i]
            continue
        x = min(max(x, -_AS_GOOD_AS_INFINITE), _AS_GOOD_AS_INFINITE)  # its square must be finite
        # An input that has not moved yet goes on calibrating.
        if learn and (scaler.seen[i] < _CALIBRATION_STEPS or scaler.squares[i] == 0):
            _calibrate(scaler, i, x)
        spread = 2 * math.sqrt(scaler.squares[i] / max(scaler.seen[i], 1.0))
        offset = x - scaler.mean[i]
        scaler.scaled[i] = 0.5 + 0.5 * offset / (abs(offset) + spread + 1e-300)
