"""The objective, and running statistics of rewards and episodes."""

from polyglue.agents.spaces import displace
from rlglue_bridge.compiled import Floats2, State, kernel

RECURRENCES = 3  # a reward of any size is believed once it has come this often
WILD = 30.0  # until then it is held within this many ranges of the others


class Rewards(State):
    """What both learners know of the rewards' scale and the episodes' length."""

    per_episode: bool  # the objective is return per episode, not reward per step
    extremes: Floats2  # (2, recurrences): the highest rewards, and the lowest negated
    count: int = 0
    mean: float = 0.0
    spread: float = 0.0  # the range, wild rewards aside
    last: float = 0.0
    roughness: float = 0.0  # mean |r - last|^(1/4): noise counts in it, and rare events do not
    episodes: int = 0
    episode_steps: int = 0
    episode_return: float = 0.0
    length: float = 0.0  # of the shorter episodes: a low expectile, on a log scale
    best_rate: float = 0.0  # the highest reward per step of an episode, slowly forgotten
    reset_steps: float = 0.0  # a reset counts as unpaid time, in case every step pays the same
    score: float = 0.0  # of the latest episode, in the objective


@kernel
def winsorised(rewards: Rewards, reward: float) -> float:
    """The reward, held near the others if it is wild and has not recurred."""
    low, high = -rewards.extremes[1, -1], rewards.extremes[0, -1]
    margin = WILD * (high - low)
    return float(min(max(reward, low - margin), high + margin)) if low < high else reward


@kernel
def note_reward(rewards: Rewards, reward: float) -> None:
    """Count one step."""
    extremes = rewards.extremes
    displace(extremes[0], reward)
    displace(extremes[1], -reward)
    rank = -1 if extremes[0, -1] + extremes[1, -1] > 0 else 0
    low, high, reward = -extremes[1, rank], extremes[0, rank], winsorised(rewards, reward)
    rewards.count += 1
    mean = rewards.mean + (reward - rewards.mean) / rewards.count
    rewards.mean = min(max(mean, low), high)  # forgets a wild reward that came first
    rewards.roughness += (abs(reward - rewards.last) ** 0.25 - rewards.roughness) / rewards.count
    rewards.spread, rewards.last = high - low, reward
    rewards.episode_steps += 1
    rewards.episode_return += reward


@kernel
def close_episode(rewards: Rewards) -> None:
    """Count the episode in hand, if there is one, whether it ended or was cut off."""
    steps = rewards.episode_steps
    if steps:
        rate = rewards.episode_return / steps
        if rewards.episodes == 0:
            rewards.length, rewards.best_rate = steps, rate
        rewards.length *= (steps / rewards.length) ** (0.2 if steps < rewards.length else 0.02)
        rewards.best_rate = max(rate, rewards.best_rate + 2e-4 * (rate - rewards.best_rate))
        rewards.reset_steps = min(rewards.length / 50, 1.0)
        rewards.score = rewards.episode_return / (1 if rewards.per_episode else steps + 1)
        rewards.episodes += 1
        rewards.episode_steps, rewards.episode_return = 0, 0.0
