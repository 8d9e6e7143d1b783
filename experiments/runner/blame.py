"""Tells from a stack whether the agent or the environment is at work. It costs a step nothing."""

from collections.abc import Iterable
from types import FrameType

_ROLES = {"agent": "agent", "env": "environment"}


def rl_glue_call(outermost_first: Iterable[tuple[FrameType, int]]) -> str:
    """The outermost function named like `agent_step` or `env_init`, or nothing."""
    names = (frame.f_code.co_name for frame, _ in outermost_first)
    return next((name for name in names if role_in(name)), "")


def role_in(call: str) -> str | None:
    prefix, _, rest = call.partition("_")
    return _ROLES.get(prefix) if rest else None
