"""Notices when rewards have fallen well below what the agent used to earn. This is our addition.

A greedy policy without memory can turn to and fro in a corner for ever. A slump lasts while the
recent mean reward is under a line: the highest value lately of mean − depth × deviation.
"""

import math

from rlglue_bridge.compiled import State, kernel

_USUAL = 1000  # steps over which the mean and the deviation are taken
_FORGETTING = 100_000  # steps in which the line sinks towards a level that has dropped for good
_LONGEST = 10  # windows. Exploring lowers rewards too, so a slump could otherwise feed itself.


class Slump(State):
    window: int  # steps over which the recent mean is taken
    depth: float
    rewards: int = 0
    mean: float = 0.0
    variance: float = 0.0
    recent: float = 0.0
    line: float = 0.0
    length: int = 0  # steps that the slump has lasted; 0 if there is none


@kernel
def note_reward(slump: Slump, reward: float) -> None:
    slump.rewards += 1
    share = 1 / min(slump.rewards, _USUAL)
    slump.mean += share * (reward - slump.mean)
    slump.variance += share * ((reward - slump.mean) ** 2 - slump.variance)
    margin = slump.depth * math.sqrt(slump.variance)
    line = slump.mean - margin
    if slump.rewards <= _USUAL:
        slump.line, slump.recent = line, slump.mean
        return
    slump.line = max(line, slump.line + (line - slump.line) / _FORGETTING)
    slump.recent += (reward - slump.recent) / slump.window
    if slump.length >= _LONGEST * slump.window:
        slump.recent = slump.line + margin / 2  # a fresh trial for the greedy policy
    # Rewards that have stopped varying are no slump, whatever rounding does to the two means.
    is_low = slump.recent < slump.line - 1e-9 * abs(slump.line)
    slump.length = slump.length + 1 if is_low else 0
