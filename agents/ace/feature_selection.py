"""Which signals make up the state. A signal is an input, or an input's latest change.

An input with few values is `persistent` unless it is one of several and is drawn afresh at each
step. A signal is a `predictor` if its rank helps to predict some input's next rank, beyond the
action and the other predictors; that drops noise and copies, and finds hidden velocities. A signal
is `proven` once it predicts held-out value errors, as a bandit's context or a remembered cue does.
"""

import math

import numpy as np

from polyglue.agents.ace.replay_buffer import CONTINUED, Buffer, index_of, mix, shuffled
from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel

QUANTILES = 512
REGRESSION_STEPS, TEST_STEPS = 4096, 2**15  # about how many steps go into each
GROUPS = 8  # in the regression, actions are told apart by their number modulo this
BINS, CELLS, MOST_LEVELS = 5, 2**15, 128
INPUT_GAIN, CHANGE_GAIN = 0.2, 0.3  # shares of what is unexplained that a signal must explain
INDEPENDENT = 0.95  # the share of its variance that the predictors must leave unexplained
ROUNDING = 0.003  # a share of a rank's variance that is too small to be worth explaining
SIGNIFICANT, MOST_PROOFS = 4.0, 8  # standard deviations; signals proven at one time
STEADY = 0.7  # an input also persists if any two of its values are equal with this chance


class Selection(State):
    """The flags have one entry for each signal."""

    discrete: Ints  # its values repeat
    persistent: Ints
    predictor: Ints
    proven: Ints
    candidate: Ints  # it may be proven
    used: Ints
    quantiles: Floats2  # a sorted sample of each signal
    cells: Floats2  # (CELLS, 2): scratch, addressed by hashes


def new_selection(inputs: int) -> Selection:
    """A selection that uses every input and no change."""
    flags = ("discrete", "persistent", "predictor", "proven", "candidate")
    return Selection(
        **{name: np.zeros(2 * inputs, dtype=np.int64) for name in flags},
        used=np.repeat([1, 0], inputs),
        quantiles=np.zeros((2 * inputs, QUANTILES)),
        cells=np.zeros((CELLS, 2)),
    )


@kernel
def rank(quantiles: Floats, x: float) -> float:
    """The share of the quantiles that lie below x, in [0, 1)."""
    return float(np.searchsorted(quantiles[:-1], x) / QUANTILES)


@kernel
def describe(selection: Selection, buffer: Buffer, tabular: bool, rng: np.random.Generator) -> None:
    """Fill `quantiles`, `discrete` and `persistent`. A table meets new values slowly."""
    quantiles, cells, inputs = selection.quantiles, selection.cells, len(selection.used) // 2
    for place in range(QUANTILES):
        t = int((place + rng.random()) * buffer.size / QUANTILES)
        quantiles[:, place] = buffer.signals[t]
    quantiles.sort()
    size = min(buffer.size - 1, TEST_STEPS if tabular else REGRESSION_STEPS)
    for i in range(inputs):
        cells.fill(math.nan)  # the values seen; and what last followed a value and an action
        repeats = trials = alike = by_chance = fractions = 0
        for t in range(size):
            x, following = buffer.signals[t, i], buffer.signals[t + 1, i]
            seen, last = cells[mix(0, x) % CELLS], cells[mix(1 + buffer.choice[t], x) % CELLS]
            repeats, fractions, seen[0] = repeats + (seen[0] == x), fractions + (x % 1 > 0), x
            if buffer.outcome[t] == CONTINUED:
                if not math.isnan(last[1]):
                    trials, alike = trials + 1, alike + (last[1] == following)
                    by_chance += buffer.signals[1 + int(size * rng.random()), i] == following
                last[1] = following
        foretold = alike - by_chance > SIGNIFICANT * math.sqrt((alike + by_chance) / 2)
        # Real numbers repeat too where the dynamics and the start are fixed, but never run out.
        is_finite = size - repeats <= MOST_LEVELS or fractions == 0 or inputs == 1
        for signal in (i, inputs + i):
            selection.discrete[signal] = repeats > 0.75 * size and is_finite
            selection.persistent[signal] = foretold or by_chance > STEADY * trials or inputs == 1


@kernel
def _test(selection: Selection, buffer: Buffer, among: range, by_state: int, remove: int) -> float:
    """How surely the action and these candidates predict the errors. `remove` takes that off.

    Each error is predicted by the mean of the earlier ones in its cell. If the candidates are
    irrelevant, the products of error and prediction sum to a martingale, whose z-score this is.
    """
    total, squares, bins = 0.0, 1e-300, BINS if len(among) == 1 else 2
    selection.cells.fill(0.0)
    for removing in range(1 + remove):
        for count in range(min(buffer.size, TEST_STEPS)):
            t = shuffled(buffer, count)
            error, code = buffer.error[t], mix(buffer.choice[t], float(by_state * buffer.state[t]))
            if error == 0:
                continue
            for i in among:
                x = buffer.signals[t, i] * selection.candidate[i]
                level = x if selection.discrete[i] else int(bins * rank(selection.quantiles[i], x))
                code = mix(code, level)
            cell = selection.cells[code % CELLS]  # a count and a sum
            if removing:
                buffer.error[t] -= cell[1] / cell[0]
                buffer.error[t] *= abs(buffer.error[t]) > 1e-9 * abs(error)
            else:
                product = error * cell[1] / (cell[0] + 10)
                total, squares = total + product, squares + product * product
                cell[0], cell[1] = cell[0] + 1, cell[1] + error
    return total / math.sqrt(squares)


@kernel
def prove(selection: Selection, buffer: Buffer, tabular: int) -> None:
    """Forward selection among the candidates, on `buffer.error`, which it uses up."""
    inputs = len(selection.used) // 2
    _test(selection, buffer, range(0), tabular, 1)
    for proofs in range(MOST_PROOFS):
        best, best_by_state, most = range(0), tabular, SIGNIFICANT
        for i in range(2 * inputs):
            if i == inputs and len(best):
                break  # the present comes before the past
            for by_state in range(selection.candidate[i] * (1 + tabular)):
                score = _test(selection, buffer, range(i, i + 1), by_state, 0)
                if score > most:
                    best, best_by_state, most = range(i, i + 1), by_state, score
        score = 0.0 if len(best) or proofs else _test(selection, buffer, range(inputs), tabular, 0)
        if score > 2 * most:  # sure enough that none matters alone, and so only in combination
            best, best_by_state = range(inputs), tabular
        if not len(best):
            return
        _test(selection, buffer, best, best_by_state, 1)
        for i in best:
            selection.proven[i] |= selection.candidate[i]
            selection.candidate[i] = 0


@kernel
def _add_outer(gram: Floats2, row: Floats, weight: float) -> None:
    for i in range(len(row)):
        factor = weight * row[i]
        for j in range(len(row) if factor else 0):
            gram[i, j] += factor * row[j]


@kernel
def _regress_out(gram: Floats2, column: int) -> None:
    """Leave in `gram` the products of the residuals from a regression on `column`."""
    if gram[column, column] > 1e-9:
        _add_outer(gram, gram[column].copy(), -1 / gram[column, column])


@kernel
def _select(gram: Floats2, predictor: Ints, among: int, least: float, rounding: float) -> None:
    """Forward selection among the first signals, by squared partial correlation."""
    inputs = len(predictor) // 2
    while True:
        best, most, has_room = -1, least, among > inputs and predictor.sum() < 4
        floor = rounding / 100 if has_room else rounding  # a slow input hides a faint velocity
        for i in range(among):
            for j in range(2 * inputs, 3 * inputs):
                gain = gram[i, j] ** 2 / ((gram[i, i] + floor) * (gram[j, j] + floor))
                if gain > most and not predictor[i]:
                    best, most = i, gain
        if best < 0:
            return
        predictor[best] = 1
        _regress_out(gram, best)


@kernel
def find_predictors(selection: Selection, buffer: Buffer, changes: bool) -> None:
    """Fill `predictor`, and make candidates of the signals that are independent of those."""
    predictor, quantiles = selection.predictor, selection.quantiles
    inputs, count = len(predictor) // 2, 1
    row = np.zeros(3 * inputs + GROUPS)  # the signals, the next inputs, and the action's group
    gram = np.zeros((len(row), len(row)))  # the summed products of `row`
    for t in range(0, buffer.size, 1 + buffer.size // REGRESSION_STEPS):
        if buffer.outcome[t] == CONTINUED:
            count += 1
            for i in range(2 * inputs):
                row[i] = rank(quantiles[i], buffer.signals[t, i])
            for i in range(inputs):
                row[2 * inputs + i] = rank(quantiles[i], buffer.signals[index_of(buffer, t + 1), i])
            for group in range(GROUPS):
                row[3 * inputs + group] = buffer.choice[t] % GROUPS == group
            _add_outer(gram, row, 1.0)
    for group in range(GROUPS):
        _regress_out(gram, 3 * inputs + group)
    for i in range(2 * inputs):
        predictor[i], selection.cells[i, 0] = 0, gram[i, i]
    floor, chance = ROUNDING * count / 12, SIGNIFICANT**2 / count  # a rank's variance is 1/12
    _select(gram, predictor, inputs, max(INPUT_GAIN, chance), floor)
    if changes:
        _select(gram, predictor, 2 * inputs, max(CHANGE_GAIN, chance), 2 * floor)
    # A fast spin aliases a velocity, so a change in use is kept until another takes its place.
    keeps_changes = not predictor[inputs:].any()
    for i in range(2 * inputs):
        predictor[i] |= keeps_changes and i >= inputs and selection.used[i] == 1
        selection.candidate[i] = gram[i, i] >= INDEPENDENT * selection.cells[i, 0]
