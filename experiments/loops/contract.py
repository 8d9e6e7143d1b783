"""What marks a function as a loop, and what it is told. Importing this needs no Gymnasium."""

import inspect
from typing import Any

LOOP_PARAMETERS = 3  # env, steps and seed; any further ones are settings
TRUNCATED_MESSAGE = "polyglue truncated"  # from the core: the next step is its episode's last


class BudgetSpent(Exception):
    """Raised by `env.step` and `env.reset` in a loop entrant, once its steps are used up."""


def is_loop(given: Any) -> bool:
    """A loop, unlike a factory, needs an `env` as its first argument or a `seed` as its third."""
    if isinstance(given, type):
        return False
    try:
        parameters = inspect.signature(given).parameters.values()
    except (TypeError, ValueError):
        return False
    needed = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return needed[:1] in (["env"], ["environment"]) or needed[2:3] == ["seed"]
