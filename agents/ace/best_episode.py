"""Episodic control: tiles blur small differences, so the best episode is repeated as it was."""

from polyglue.agents.ace.replay_buffer import Buffer, index_of
from polyglue.agents.ace.rewards import Rewards
from rlglue_bridge.compiled import State, kernel

ALIKE = 0.55  # the share of their tiles that two states have in common if they count as the same


class BestEpisode(State):
    """It gives way to a better episode, and to its own repeat, which exposes luck."""

    first: int = 0  # its first step's number
    steps: int = 0
    score: float = -1e300
    usual: float = 0.0  # the running mean score of the episodes that are not repeats
    start: int = 0  # of the episode in hand
    repeating: bool = False
    on_track: bool = False


@kernel
def recall(best: BestEpisode, buffer: Buffer, rewards: Rewards, luck: float) -> int:
    """The action to repeat at the latest step, or -1. `luck` is uniform in [0, 1)."""
    now = buffer.steps - 1
    if rewards.episode_steps == 0 and rewards.episodes:
        rate = 0.0 if best.repeating else max(0.1, 1 / rewards.episodes)
        best.usual += rate * (rewards.score - best.usual)
        if best.repeating or rewards.score >= best.score:
            best.first, best.steps, best.score = best.start, now - best.start, rewards.score
        best.repeating = best.score > best.usual and luck > (1 + rewards.episodes / 100) ** -0.8
        best.start, best.on_track = now, best.repeating and rewards.length > 1
    if not best.on_track:
        return -1
    then, alike = index_of(buffer, best.first + now - best.start), 0
    for i, tile in enumerate(buffer.tiles[index_of(buffer, now)]):
        alike += tile == buffer.tiles[then, i]
    best.on_track = now - best.start < best.steps and alike >= ALIKE * buffer.tiles.shape[1]
    return int(buffer.choice[then]) if best.on_track else -1
