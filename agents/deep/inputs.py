"""From observations of any scale to the rows that a network reads.

Column 0 is the constant 1, which carries the bias. Each number of the observation has the next
column, and a bounded int also has one column for each of its values. Only the columns that are
not zero are kept, as entries.

A column reads (x - offset) / spread, clipped to ±10, from the moments of all that has been seen.
With p the share of observations in which it is not zero,

    spread² = Var[x] + 0.02 (1 - p) E[x² | x ≠ 0]

so that a rare input stands out, but is not blown up. For a column that has had only one value
besides 0, the factor 1 - p is left out. The offset is the mean. Where most entries are zero the
rows are sparse, and only the columns that are usually set have an offset.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.deep.matrices import matrix
from polyglue.agents.simd import Singles2
from rlglue_bridge.compiled import Floats, Ints, State, kernel
from rlglue_bridge.taskspec import Space

Columns = Annotated[NDArray[np.uint16], 1]
Columns2 = Annotated[NDArray[np.uint16], 2]

MAX_INPUTS = 10_000
LARGEST = 1e140  # of an input or reward; sums of squares stay finite
_MOST_ONE_HOT = 10_000  # columns
_CLIP, _RARE_FLOOR = 10.0, 0.02
_OUTLIER = 100.0  # spreads from the mean; a value further out counts in the moments as this far
_SPARSE_BELOW = 0.25  # the share of entries that are not zero


class Entries(State):
    """The columns that are not zero, of one observation or of many in a row."""

    columns: Columns
    values: Floats


class Encoder(State):
    """The coding of observations, and the moments of each column."""

    lowest: Floats  # of each int
    choices: Ints  # how many one-hot columns each int has
    latest: Entries
    # For each column, over the observations in which it was not zero:
    counts: Floats
    means: Floats
    squares: Floats  # summed squared deviations from the mean
    offsets: Floats
    scales: Floats  # 1 / spread
    places: Ints  # of each column in a row; -1 for one that is listed only when it is not zero
    placed: Columns  # the first `placed_count` are the columns that have a place
    placed_count: int
    latest_count: int = 0
    seen: int = 0
    settled: bool = False  # whether the places are final


class Inputs(State):
    """A batch of rows. In a dense batch, column j is at place j."""

    values: Singles2
    columns: Columns2
    lengths: Ints
    sparse: bool = False


def new_entries(size: int) -> Entries:
    """Room for `size` entries."""
    return Entries(columns=np.zeros(size, np.uint16), values=np.zeros(size))


def new_encoder(space: Space) -> Encoder:
    """An encoder that has seen nothing. Ints with the fewest values get one-hot columns first."""
    low, high = (bound[: space.int_count] for bound in space.bounds())
    sizes = np.where((high - low >= 2) & (high - low < _MOST_ONE_HOT), high - low + 1, 0)
    while sizes.sum() > _MOST_ONE_HOT:
        sizes[sizes == sizes.max()] = 0
    width = 1 + space.size + int(sizes.sum())
    counts, means, squares, offsets = np.zeros((4, width))
    return Encoder(
        lowest=low.copy(),
        choices=sizes.astype(np.int64),
        latest=new_entries(space.size + int(np.count_nonzero(sizes))),
        counts=counts,
        means=means,
        squares=squares,
        offsets=offsets,
        scales=np.ones(width),
        places=np.arange(width, dtype=np.int64),
        placed=np.arange(width, dtype=np.uint16),
        placed_count=width,
    )


def new_inputs(encoder: Encoder, rows: int) -> Inputs:
    """An empty batch."""
    width = len(encoder.places)
    return Inputs(
        values=matrix(rows, width),
        columns=np.zeros((rows, width), np.uint16),
        lengths=np.zeros(rows, np.int64),
    )


@kernel
def encode(encoder: Encoder, observation: Floats) -> None:
    """Make `observation` the latest."""
    columns, values, count = encoder.latest.columns, encoder.latest.values, 0
    for index in range(len(observation)):
        if observation[index] != 0:
            columns[count] = 1 + index
            values[count] = min(max(observation[index], -LARGEST), LARGEST)
            count += 1
    first = 1 + len(observation)
    if first < len(encoder.places):
        for index in range(len(encoder.choices)):
            choice = observation[index] - encoder.lowest[index]
            if 0 <= choice < encoder.choices[index]:
                columns[count], values[count] = first + int(choice), 1.0
                count += 1
            first += encoder.choices[index]
    encoder.latest_count = count


@kernel
def count_latest(encoder: Encoder) -> None:
    """Add the latest observation to the moments."""
    encoder.seen += 1
    for entry in range(encoder.latest_count):
        column = encoder.latest.columns[entry]
        step = encoder.latest.values[entry] - encoder.means[column]
        if encoder.settled and encoder.squares[column] > 0:
            limit = _OUTLIER / encoder.scales[column]
            step = min(max(step, -limit), limit)
        encoder.counts[column] += 1
        encoder.means[column] += step / encoder.counts[column]
        encoder.squares[column] += step * step * (1 - 1 / encoder.counts[column])


@kernel
def rescale(encoder: Encoder) -> None:
    """Bring the offsets and scales up to date. The first call chooses dense or sparse rows."""
    width, counts = len(encoder.places), encoder.counts
    if not encoder.settled:
        encoder.settled, entries = True, 0.0
        for column in range(width):
            entries += counts[column]
        if entries < _SPARSE_BELOW * encoder.seen * width:
            encoder.placed_count = 1
            for column in range(1, width):
                encoder.places[column] = -1
                if 2 * counts[column] > encoder.seen:
                    encoder.places[column] = encoder.placed_count
                    encoder.placed[encoder.placed_count] = column
                    encoder.placed_count += 1
    for column in range(1, width):
        if counts[column] > 0:
            share, mean = counts[column] / encoder.seen, encoder.means[column]
            within = encoder.squares[column] / counts[column]
            variance = share * (within + (1 - share) * mean * mean)
            floor = _RARE_FLOOR * (within + mean * mean) * (1 - share if within > 0 else 1.0)
            encoder.scales[column] = 1 / max(math.sqrt(variance + floor), 1 / LARGEST)
            encoder.offsets[column] = share * mean if encoder.places[column] >= 0 else 0.0


@kernel(inline="always")
def _scaled(encoder: Encoder, column: int, value: float) -> float:
    scaled: float = (value - encoder.offsets[column]) * encoder.scales[column]
    return min(max(scaled, -_CLIP), _CLIP)


@kernel
def fill_row(
    inputs: Inputs, row: int, encoder: Encoder, entries: Entries, first: int, count: int
) -> None:
    """Make a row of the batch from `count` entries."""
    values, columns, length = inputs.values, inputs.columns, encoder.placed_count
    inputs.sparse = length < len(encoder.places)
    if inputs.sparse or count < length - 1:
        for place in range(1, length):
            columns[row, place] = encoder.placed[place]
            values[row, place] = _scaled(encoder, encoder.placed[place], 0.0)
    values[row, 0] = 1.0
    for entry in range(first, first + count):
        column = entries.columns[np.uint64(entry)]
        place = encoder.places[column]
        if place < 0:
            place, columns[row, length] = length, column
            length += 1
        values[row, np.uint64(place)] = _scaled(encoder, column, entries.values[np.uint64(entry)])
    inputs.lengths[row] = length
