"""A bounded replay buffer, from which batches of n-step returns are drawn.

It keeps one record for each decision. A step whose action will be ignored is no decision: its
reward and its discount go to the decision before. A return stops early at the end of an episode.
It also stops at a cut-off, and before an exploratory action as in Watkins's Q(λ); there it is
completed by the value of the observation reached. The oldest records go first, when either the
records or the entries of their observations run out.

γ starts at 0.99 at most, and its horizon grows with experience (Schwarzer et al., 2023): a short
one learns sooner, and a long one is nearer to the undiscounted return that tasks are judged by.
"""

import math

import numpy as np

from polyglue.agents.deep.inputs import (
    LARGEST,
    Encoder,
    Entries,
    Inputs,
    count_latest,
    encode,
    fill_row,
    new_encoder,
    new_entries,
    new_inputs,
    rescale,
)
from polyglue.agents.deep.matrices import ZERO
from polyglue.agents.simd import Singles2, prefetch
from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel
from rlglue_bridge.extra import ignored_flag
from rlglue_bridge.taskspec import TaskSpec

# A record's fields lie side by side, for the cache. Its action's parts come last.
_FIRST_ENTRY, _ENTRIES, _REWARD, _DURATION, _EXPLORED, _ACTION = range(6)
# A duration is the steps until the next decision, or one of these:
_ENDED, _OPEN = 0.0, -1.0  # the episode ended; what followed is not known
_ENTRY_BYTES = 10
_FIRST_HORIZON, _HORIZON_GROWTH = 100, 0.001  # 1 / (1 - γ), and what each decision adds to it
_RESCALE_GROWTH = 1.01  # the scales are measured again when the decisions have grown by this
_PEAK = 10.0  # no return in the buffer is more than this many times `return_size`


class ReplayBuffer(State):
    """Decision number t is in record t modulo the capacity."""

    discount: float  # γ now
    final_discount: float
    return_steps: int
    recency: float
    flag: int  # the input that says that the action will be ignored, or -1
    encoder: Encoder
    current: Inputs  # one row: the latest observation
    records: Floats2
    entries: Entries
    oldest: int = 0
    count: int = 0  # of all decisions so far
    entry_count: int = 0  # of all entries so far, with those skipped at the end of the ring
    waiting: bool = False  # whether the newest decision is still gathering its reward
    reward: float = 0.0  # gathered so far
    duration: int = 0
    next_rescale: int = 0
    return_size: float = 0.0  # the root mean square of the discounted returns
    reward_size: float = 0.0  # that of the rewards that ended no episode


class Batch(State):
    """Each row's target is its return, plus its discount times the value of its next input."""

    inputs: Inputs
    actions: Singles2
    returns: Floats
    discounts: Floats
    next_inputs: Inputs
    starts: Ints  # records
    ends: Ints


def new_buffer(
    spec: TaskSpec,
    action_parts: int,
    *,
    capacity: int,
    megabytes: int,
    discount: float,
    return_steps: int,
    recency: float,
) -> ReplayBuffer:
    """An empty buffer for up to `capacity` decisions. Records take at most half of the memory."""
    encoder, flag = new_encoder(spec.observations), ignored_flag(spec)
    memory, fields = megabytes * 10**6, _ACTION + action_parts
    records = np.zeros((min(capacity, memory // 2 // (8 * fields)), fields))
    widest = len(encoder.latest.values)
    entries = min((memory - records.nbytes) // _ENTRY_BYTES, (len(records) + 1) * widest)
    discount = min(discount, 1.0 if spec.discount is None else spec.discount)
    return ReplayBuffer(
        discount=min(discount, 1 - 1 / _FIRST_HORIZON),
        final_discount=discount,
        return_steps=return_steps,
        recency=recency,
        flag=-1 if flag is None else flag,
        encoder=encoder,
        current=new_inputs(encoder, 1),
        records=records,
        entries=new_entries(entries),
    )


def new_batch(buffer: ReplayBuffer, rows: int) -> Batch:
    """Room for `rows` draws."""
    return Batch(
        inputs=new_inputs(buffer.encoder, rows),
        actions=np.zeros((rows, buffer.records.shape[1] - _ACTION), np.float32),
        returns=np.zeros(rows),
        discounts=np.zeros(rows),
        next_inputs=new_inputs(buffer.encoder, rows),
        starts=np.zeros(rows, np.int64),
        ends=np.zeros(rows, np.int64),
    )


@kernel(inline="always")
def is_ignored(buffer: ReplayBuffer, observation: Floats) -> bool:
    """Whether the task will override the action that answers this observation."""
    return buffer.flag >= 0 and observation[buffer.flag] != 0


@kernel
def look(buffer: ReplayBuffer, observation: Floats) -> None:
    """Make `observation` the current input. Nothing is learned from it."""
    encoder = buffer.encoder
    encode(encoder, observation)
    fill_row(buffer.current, ZERO, encoder, encoder.latest, ZERO, encoder.latest_count)


@kernel
def _discounted(buffer: ReplayBuffer, duration: float) -> float:
    if duration == 1:
        return buffer.discount
    return buffer.discount**duration if duration > 0 else 0.0


@kernel
def add_reward(buffer: ReplayBuffer, reward: float) -> None:
    """Credit the newest decision with a step's reward."""
    if buffer.waiting:
        weight = buffer.discount ** float(buffer.duration)
        buffer.reward += weight * min(max(reward, -LARGEST), LARGEST)
        buffer.duration += 1


@kernel
def end_episode(buffer: ReplayBuffer) -> bool:
    """Close the newest decision, with nothing to follow. Returns whether there was one."""
    waiting, buffer.waiting = buffer.waiting, False
    if waiting:
        record = (buffer.count - 1) % len(buffer.records)
        buffer.records[record, _REWARD], buffer.records[record, _DURATION] = buffer.reward, _ENDED
    return waiting


@kernel
def add_decision(buffer: ReplayBuffer, action: Floats, explored: bool) -> bool:
    """Record the current input and its action. Returns whether that completes a transition."""
    records, encoder, room = buffer.records, buffer.encoder, len(buffer.entries.values)
    completes, size = buffer.waiting, encoder.latest_count
    if completes:
        record = (buffer.count - 1) % len(records)
        records[record, _REWARD], records[record, _DURATION] = buffer.reward, buffer.duration
    if buffer.entry_count % room + size > room:  # an observation is never split
        buffer.entry_count += room - buffer.entry_count % room
    first = buffer.entry_count
    buffer.entry_count += size
    buffer.oldest = max(buffer.oldest, buffer.count + 1 - len(records))
    while (
        buffer.oldest < buffer.count
        and records[buffer.oldest % len(records), _FIRST_ENTRY] < buffer.entry_count - room
    ):
        buffer.oldest += 1
    record, start = buffer.count % len(records), first % room
    for entry in range(size):
        buffer.entries.columns[start + entry] = encoder.latest.columns[entry]
        buffer.entries.values[start + entry] = encoder.latest.values[entry]
    records[record, _FIRST_ENTRY], records[record, _ENTRIES] = first, size
    records[record, _REWARD], records[record, _DURATION] = 0.0, _OPEN
    records[record, _EXPLORED] = explored
    for part in range(len(action)):
        records[record, _ACTION + part] = action[part]
    buffer.count += 1
    buffer.waiting, buffer.reward, buffer.duration = True, 0.0, 0
    count_latest(encoder)
    return completes


@kernel
def measure(buffer: ReplayBuffer) -> None:
    """Bring γ and the scales of inputs, rewards and returns up to date, if that is due."""
    if buffer.count < buffer.next_rescale:
        return
    size = buffer.count - buffer.oldest
    buffer.next_rescale = buffer.count + int(size * (_RESCALE_GROWTH - 1)) + 1
    rescale(buffer.encoder)
    horizon = _FIRST_HORIZON + _HORIZON_GROWTH * buffer.count
    buffer.discount = min(buffer.final_discount, 1 - 1 / horizon)
    later = returns = rewards = peak = 0.0
    record, continued = buffer.count % len(buffer.records), 0
    for _ in range(size):
        record = (record if record else len(buffer.records)) - 1
        reward = buffer.records[record, _REWARD]
        discount = _discounted(buffer, buffer.records[record, _DURATION])
        later = reward + discount * later if abs(later) > 1 / LARGEST else reward
        returns += later * later
        peak = max(peak, abs(later))
        if discount > 0:
            rewards, continued = rewards + reward * reward, continued + 1
    buffer.return_size = max(math.sqrt(returns / size), peak / _PEAK)
    buffer.reward_size = math.sqrt(rewards / max(continued, 1))


@kernel
def draw(buffer: ReplayBuffer, batch: Batch, rng: np.random.Generator) -> None:
    """Fill the batch. The buffer must hold a completed transition."""
    records, entries, rows = buffer.records, buffer.entries, len(batch.returns)
    capacity, room, size = len(records), len(entries.values), buffer.count - buffer.oldest
    # Each pass asks for the memory that the next will read.
    for row in range(rows):
        age = rng.random()
        age *= 1 - buffer.recency * (1 - age)
        batch.starts[row] = record = (buffer.count - 1 - int(age * size)) % capacity
        for line in range(3):
            prefetch(records, record * records.shape[1] + 8 * line)
    for row in range(rows):
        record = batch.starts[row]
        while records[record, _DURATION] == _OPEN:
            record = (buffer.oldest + int(rng.random() * size)) % capacity
        batch.starts[row] = record
        for part in range(batch.actions.shape[1]):
            batch.actions[row, part] = records[record, _ACTION + part]
        earned, weight = 0.0, 1.0
        for _ in range(buffer.return_steps):
            earned += weight * records[record, _REWARD]
            weight *= _discounted(buffer, records[record, _DURATION])
            if weight == 0:
                break
            record = record + 1 if record + 1 < capacity else 0
            if records[record, _DURATION] == _OPEN or records[record, _EXPLORED]:
                break
        batch.returns[row], batch.discounts[row], batch.ends[row] = earned, weight, record
        for each in (batch.starts[row], record):
            first = int(records[each, _FIRST_ENTRY]) % room
            prefetch(entries.columns, first)
            prefetch(entries.values, first)
            prefetch(entries.values, first + 8)
    for inputs, chosen in ((batch.inputs, batch.starts), (batch.next_inputs, batch.ends)):
        for row in range(rows):
            first, count = records[chosen[row], _FIRST_ENTRY], records[chosen[row], _ENTRIES]
            fill_row(inputs, row, buffer.encoder, entries, int(first) % room, int(count))
