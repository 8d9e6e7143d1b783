"""The running mean and variance of the reward, which give the cost for revisits its scale."""

from rlglue_bridge.compiled import State, kernel

_WINDOW = 1000  # steps


class RunningMoments(State):
    """Plain averages at first, and exponential ones after `_WINDOW` rewards."""

    rewards: int = 0
    mean: float = 0.0
    variance: float = 0.0


@kernel(inline="always")
def update_moments(moments: RunningMoments, reward: float) -> None:
    """Take in one reward."""
    moments.rewards += 1
    share = 1 / min(moments.rewards, _WINDOW)
    moments.mean += share * (reward - moments.mean)
    moments.variance += share * ((reward - moments.mean) ** 2 - moments.variance)
