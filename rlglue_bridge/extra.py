"""Conventions in a task spec's EXTRA text.

`Objective:EpisodeReturn` says that agents are judged by return per episode. Without it they are
judged by reward per step, as in the 2009 protocol.

`ActionIgnoredFlag:N` says that int N of the observation, counted from 0, is not zero whenever the
environment will override the action that answers it. The agent must still send a legal action.
"""

import re

from rlglue_bridge.errors import TaskSpecError
from rlglue_bridge.taskspec import TaskSpec

_KEY = "ActionIgnoredFlag"
_DECLARATION = re.compile(rf"(?<![^\s;,]){_KEY}:\s*([^\s;,]*)")
_OBJECTIVE = re.compile(r"(?<![^\s;,])Objective:\s*EpisodeReturn(?![^\s;,])", re.IGNORECASE)
EPISODE_RETURN = "Objective:EpisodeReturn"  # the word for EXTRA


def seeks_episode_return(spec: TaskSpec) -> bool:
    """Whether the task declares that return per episode is the objective."""
    return _OBJECTIVE.search(spec.extra) is not None


def declare_ignored_flag(index: int) -> str:
    """The word for EXTRA that makes int `index` of the observation the flag."""
    return f"{_KEY}:{index}"


def ignored_flag(spec: TaskSpec) -> int | None:
    """Which int of the observation is the flag, or None where the task declares none."""
    if (declared := _DECLARATION.search(spec.extra)) is None:
        return None
    ints = spec.observations.int_count
    if not (re.fullmatch(r"[0-9]{1,9}", declared[1]) and int(declared[1]) < ints):
        raise TaskSpecError(
            f"{_KEY} must be the index of one of the observation's {ints} ints, "
            f"not {declared[1][:20]!r}"
        )
    return int(declared[1])
