"""The decisions whose h-step returns are still being summed: a queue in a ring of h + 1 slots."""

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel


class Pending(State):
    """Each array has an entry for each slot."""

    discounts: Floats  # γ^k for k = 0 to h
    units: Ints
    choices: Ints
    contexts: Ints  # the choice that each one followed
    sent: Floats2  # the noisy action, on the action map's scale
    returns: Floats
    ages: Ints  # how many rewards each return holds
    oldest: int = 0
    count: int = 0


def empty_queue(horizon: int, discount: float, action_size: int) -> Pending:
    """A queue for returns of `horizon` + 1 rewards."""
    slots = horizon + 1
    units, choices, contexts, ages = np.zeros((4, slots), dtype=np.int64)
    return Pending(
        discounts=np.float64(discount) ** np.arange(slots),
        units=units,
        choices=choices,
        contexts=contexts,
        sent=np.zeros((slots, action_size)),
        returns=np.zeros(slots),
        ages=ages,
    )


@kernel(inline="always")
def slot_of(pending: Pending, place: int) -> int:
    """Where the queue's `place` lies in the ring. Place 0 is the oldest."""
    slot = pending.oldest + place
    return slot if slot < len(pending.units) else slot - len(pending.units)


@kernel(inline="always")
def push(pending: Pending, unit: int, choice: int, context: int) -> int:
    """Queue a decision, and give its slot."""
    slot = slot_of(pending, pending.count)
    pending.units[slot], pending.choices[slot], pending.contexts[slot] = unit, choice, context
    pending.returns[slot], pending.ages[slot] = 0.0, 0
    pending.count += 1
    return slot


@kernel(inline="always")
def pop(pending: Pending) -> int:
    """Take the oldest decision off the queue, and give its slot."""
    slot = pending.oldest
    pending.oldest, pending.count = slot_of(pending, 1), pending.count - 1
    return slot


@kernel(inline="always")
def add_reward(pending: Pending, reward: float) -> None:
    """Add a reward to every pending return."""
    for place in range(pending.count):
        slot = slot_of(pending, place)
        pending.returns[slot] += pending.discounts[pending.ages[slot]] * reward
        pending.ages[slot] += 1


@kernel(inline="always")
def oldest_is_complete(pending: Pending) -> bool:
    """Whether the oldest return has all its rewards."""
    return pending.count > 0 and bool(pending.ages[pending.oldest] == len(pending.discounts))
