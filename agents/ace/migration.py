"""Loads an `ace` of format version 1. Its tiles are kept, so frozen it acts as it did."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polyglue.agents.ace.replay_buffer import ENDED, UNKNOWN
from polyglue.agents.ace.rewards import close_episode, note_reward


def settings(old: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the saved tiles depend on. It did not hold an input's change."""
    kept = ("tilings", "rank_share", "select_inputs", "use_changes", "horizon")
    return {name: old[name] for name in kept if name in old} | {"hold_changes": False, "axes": 4}


def fill_state(old: Mapping[str, Any], state: Any) -> None:
    """Fill a fresh `AceState`. From its next rebuild on, it learns as a new one does."""
    learner, selection, rewards = state.learner, state.selection, state.learner.rewards
    buffer, coder, steps = learner.buffer, learner.coder, old["learner.memory.steps"]
    capacity = len(old["learner.memory.choice"])
    size = buffer.steps = buffer.size = min(steps, capacity)
    for name in ("signals", "tiles", "choice", "reward", "outcome", "target"):
        oldest_first = np.arange(steps - size, steps) % capacity
        getattr(buffer, name)[:size] = old[f"learner.memory.{name}"][oldest_first]
    buffer.outcome[size - 1] *= buffer.outcome[size - 1] == ENDED
    for t in np.flatnonzero(buffer.outcome != UNKNOWN):
        # An ending's reward was stored less the mean so far, unless the task was a bandit.
        if buffer.outcome[t] == ENDED and old["learner.outlook.short_length"] != 1:
            buffer.reward[t] += rewards.mean + buffer.reward[t] / max(rewards.count, 1)
        note_reward(rewards, buffer.reward[t])
        if buffer.outcome[t] == ENDED or buffer.outcome[(t + 1) % size] == UNKNOWN:
            close_episode(rewards)
    for name in ("source", "cuts", "offset"):
        getattr(coder.tilings, name)[:] = old[f"learner.layout.tilings.{name}"]
    coder.quantiles[:], coder.pool_size = old["learner.layout.relevance.knots"], len(coder.pool)
    selection.used[:] = old["learner.layout.relevance.kept"]
    selection.proven[: len(coder.pool) // 2] = old["learner.layout.relevance.proven"]
    learner.values.table[:], state.signals[:] = old["learner.values.table"], old["signals"]
    for name in ("usual_gain", "usual_value", "start_value", "error_variance"):
        setattr(learner, name, old[f"learner.{name}"])
    learner.successes = old["learner.outlook.successes"]
    state.tabular, state.next_rebuild = False, 0
