"""Statistics of rewards and episodes, and the schedules that follow from them."""

import math

from polyglue.agents.ace.settings import AceSettings
from rlglue_bridge.compiled import State, kernel

SHORTEST_HORIZON, FIRST_HORIZON, LONGEST_HORIZON = 30.0, 50.0, 300.0
HALVING_STEPS, HALVING_SUCCESSES = 10_000, 0.7  # either halves the curiosity
FORGIVEN_FAILURES = 3000
MIXED_ENDINGS = 5  # of each kind, good and bad, before the horizon is shortened


class Outlook(State):
    horizon: float  # 0 stands for auto
    curiosity: float
    warm_up: int
    forgiveness: int
    rewards: int = 0
    mean_reward: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    successes: float = 0.0  # summed squares of the scaled rewards that were above the mean
    failures: float = 0.0  # the same, of those below the mean that ended an episode
    good_endings: int = 0
    bad_endings: int = 0
    episode_steps: int = 0
    short_length: float = 0.0  # of finished episodes; falls fast and rises slowly


def new_outlook(settings: AceSettings) -> Outlook:
    return Outlook(
        horizon=settings.horizon or 0.0,
        curiosity=settings.curiosity,
        warm_up=settings.warm_up,
        forgiveness=settings.forgiveness,
    )


@kernel
def scaled(outlook: Outlook, reward: float) -> float:
    """The reward less the mean, in units of the range of rewards."""
    mean = outlook.mean_reward
    spread = max(outlook.highest, mean) - min(outlook.lowest, mean)
    return (reward - mean) / spread if spread > 0 else 0.0


@kernel
def note_reward(outlook: Outlook, reward: float, ended: bool) -> float:
    """Update the statistics, and return the reward to remember."""
    outlook.rewards += 1
    outlook.mean_reward += (reward - outlook.mean_reward) / outlook.rewards
    if ended:
        change = outlook.episode_steps - outlook.short_length
        # A late failure calls for more foresight, but a late success must not excuse dawdling.
        failed = reward < 2 * outlook.mean_reward
        rate = 1.0 if outlook.short_length == 0 else 0.2 if change < 0 else 0.01 if failed else 5e-4
        outlook.short_length += rate * change
        outlook.bad_endings += failed
        outlook.good_endings += not failed
        # An ending also forgoes one step's reward. Where each step pays the same, this makes it
        # bad if that pay is positive, and good if it is negative.
        if not is_bandit(outlook):
            reward -= outlook.mean_reward
    outlook.lowest, outlook.highest = min(outlook.lowest, reward), max(outlook.highest, reward)
    size = scaled(outlook, reward)
    outlook.successes += max(size, 0.0) ** 2
    outlook.failures += ended * min(size, 0.0) ** 2
    return reward


@kernel
def is_bandit(outlook: Outlook) -> bool:
    """Whether the episodes have all ended after one step."""
    return outlook.short_length == 1 and outlook.episode_steps <= 1


@kernel
def discount_now(outlook: Outlook) -> float:
    """A short horizon presses for short routes, and a long route needs a long one to be seen."""
    if is_bandit(outlook):
        return 0.0
    automatic = outlook.short_length**2 / 50 if outlook.short_length else FIRST_HORIZON
    # Where there is both a goal and a danger, long sight settles for a safe and slow route.
    if min(outlook.good_endings, outlook.bad_endings) >= MIXED_ENDINGS:
        automatic /= 4
    automatic = min(max(automatic, SHORTEST_HORIZON), LONGEST_HORIZON)
    return 1 - 1 / (outlook.horizon or automatic)


@kernel
def curiosity_now(outlook: Outlook) -> float:
    """It fades with time and with success, though a stream of easy rewards cannot end it soon."""
    steps = outlook.rewards
    satisfaction = min(outlook.successes / HALVING_SUCCESSES, steps / 100)
    return outlook.curiosity / (1 + steps / HALVING_STEPS + satisfaction)


@kernel
def reward_weights(outlook: Outlook) -> tuple[float, float]:
    """How much a reward counts now, and how much if it is a bad ending.

    An agent that fears failure from the start hides, and never finds the way past the danger.
    """
    if is_bandit(outlook):
        return 1.0, 1.0
    if outlook.rewards < outlook.warm_up:
        return 0.0, 0.0
    waited = (outlook.rewards + 1) / (outlook.forgiveness + 1)
    return 1.0, min(waited + outlook.failures / FORGIVEN_FAILURES, 1.0)
