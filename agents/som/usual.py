"""The usual reward: a running mean and variance, which give the cost for revisits its scale."""

from rlglue_bridge.compiled import State, kernel

_WINDOW = 1000  # steps


class Usual(State):
    rewards: int = 0
    mean: float = 0.0
    variance: float = 0.0


@kernel(inline="always")
def note_reward(usual: Usual, reward: float) -> None:
    usual.rewards += 1
    share = 1 / min(usual.rewards, _WINDOW)
    usual.mean += share * (reward - usual.mean)
    usual.variance += share * ((reward - usual.mean) ** 2 - usual.variance)
