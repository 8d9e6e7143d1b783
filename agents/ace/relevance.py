"""Which signals are worth tiling, judged from the ranks of their remembered values.

A signal is kept if it helps to predict some input's next value, beyond what the action and the
signals kept so far predict. That drops noise, noisy copies and monotone duplicates, and keeps the
change of an input only where a velocity is hidden. An input that cannot be predicted may still
matter, as the context of a bandit does; it is kept once the value errors are seen to depend on it.
"""

import numpy as np

from polyglue.agents.ace.memory import CONTINUED, Memory, below
from rlglue_bridge.compiled import Floats, Floats2, Floats3, Ints, State, kernel

KNOTS = 512  # a power of 2
SAMPLES = 4096  # about how many steps go into the regressions
GROUPS = 8  # actions are told apart by their number modulo this
BINS = 6
INPUT_GAIN, CHANGE_GAIN = 0.2, 0.3  # shares of what is unexplained that a signal must explain
INDEPENDENT = 0.95  # the share of its variance that the kept signals must leave unexplained
ROUNDING = 0.003  # a share of a rank's variance that is too small to be worth explaining


class Relevance(State):
    knots: Floats2  # (signals, KNOTS): a sorted sample of each signal
    kept: Ints  # flags, per signal
    proven: Ints  # flags, per input: the errors have depended on it
    row: Floats  # the signals, the next inputs, and flags for the action's group
    gram: Floats2  # summed products of `row`
    spread: Floats  # per input: its diagonal entry of `gram`, before any signal is kept
    tallies: Floats3  # (inputs, GROUPS, 3 * BINS): count, sum and sum of squares of errors


def new_relevance(inputs: int) -> Relevance:
    columns = 3 * inputs + GROUPS
    return Relevance(
        knots=np.zeros((2 * inputs, KNOTS)),
        kept=np.zeros(2 * inputs, dtype=np.int64),
        proven=np.zeros(inputs, dtype=np.int64),
        row=np.zeros(columns),
        gram=np.zeros((columns, columns)),
        spread=np.zeros(inputs),
        tallies=np.zeros((inputs, GROUPS, 3 * BINS)),
    )


@kernel
def rank(knots: Floats, x: float) -> float:
    """The share of the knots that lie below x, in [0, 1)."""
    under, half = 0, KNOTS // 2
    while half:
        under += half * int(knots[under + half - 1] < x)
        half //= 2
    return under / KNOTS


@kernel
def sample_knots(knots: Floats2, memory: Memory, rng: np.random.Generator) -> None:
    for count in range(KNOTS):
        step = (count * memory.steps + below(rng, memory.steps)) // KNOTS
        for i in range(len(knots)):
            x, place = memory.signals[step, i], count
            while place and knots[i, place - 1] > x:
                knots[i, place] = knots[i, place - 1]
                place -= 1
            knots[i, place] = x


@kernel
def tally_error(relevance: Relevance, signals: Floats, choice: int, error: float) -> None:
    """File an error under its action and, for each input, the bin of that input's rank."""
    for i in range(len(relevance.proven)):
        cell = 3 * int(BINS * rank(relevance.knots[i], signals[i]))
        relevance.tallies[i, choice % GROUPS, cell] += 1
        relevance.tallies[i, choice % GROUPS, cell + 1] += error
        relevance.tallies[i, choice % GROUPS, cell + 2] += error * error


@kernel
def _errors_depend_on(tallies: Floats2) -> bool:
    """A χ² test, at 8 deviations, that an action's mean error is the same in each bin."""
    statistic, cells = 0.0, 0
    for group in range(GROUPS):
        count = total = squares = 0.0
        for cell in range(0, 3 * BINS, 3):
            count += tallies[group, cell]
            total += tallies[group, cell + 1]
            squares += tallies[group, cell + 2]
        for cell in range(0, 3 * BINS, 3):
            size = tallies[group, cell]
            if size:
                # The larger of two variances keeps rare large errors from passing the test.
                variance = max(tallies[group, cell + 2], size * squares / count) + 1e-12
                statistic += (tallies[group, cell + 1] - size * total / count) ** 2 / variance
                cells += 1
    return bool(statistic > cells + 8 * np.sqrt(2.0 * cells))


@kernel
def _add_outer(gram: Floats2, row: Floats, weight: float) -> None:
    for i in range(len(row)):
        factor = weight * row[i]
        for j in range(len(row)):
            gram[i, j] += factor * row[j]


@kernel
def _sum_products(relevance: Relevance, memory: Memory) -> int:
    """Fill `gram`, and return how many steps went into it."""
    gram, row, knots = relevance.gram, relevance.row, relevance.knots
    inputs, count = len(relevance.proven), 0
    gram.fill(0.0)
    for step in range(0, memory.steps - 1, 1 + memory.steps // SAMPLES):
        if memory.outcome[step] == CONTINUED:
            count += 1
            for i in range(2 * inputs):
                row[i] = rank(knots[i], memory.signals[step, i])
            for i in range(inputs):
                row[2 * inputs + i] = rank(knots[i], memory.signals[step + 1, i])
            for group in range(GROUPS):
                row[3 * inputs + group] = memory.choice[step] % GROUPS == group
            _add_outer(gram, row, 1.0)
    return count


@kernel
def _regress_out(relevance: Relevance, column: int) -> None:
    """Leave in `gram` the products of the residuals from a regression on `column`."""
    gram, row = relevance.gram, relevance.row
    if gram[column, column] > 1e-9:
        for j in range(len(row)):
            row[j] = gram[column, j]
        _add_outer(gram, row, -1 / row[column])


@kernel
def _keep_predictors(relevance: Relevance, candidates: int, least: float, floor: float) -> None:
    """Forward selection among the first `candidates` signals, by squared partial correlation."""
    gram, inputs = relevance.gram, len(relevance.proven)
    while True:
        best, most = -1, least
        for i in range(candidates):
            for j in range(2 * inputs, 3 * inputs):
                gain = gram[i, j] ** 2 / ((gram[i, i] + floor) * (gram[j, j] + floor))
                if gain > most and not relevance.kept[i]:
                    best, most = i, gain
        if best < 0:
            return
        relevance.kept[best] = 1
        _regress_out(relevance, best)


@kernel
def judge_signals(relevance: Relevance, memory: Memory, changes: bool) -> None:
    """Fill `kept`, from the memory and from the errors tallied since the last call."""
    inputs, kept = len(relevance.proven), relevance.kept
    kept.fill(0)
    floor = ROUNDING * (1 + _sum_products(relevance, memory)) / 12  # a rank's variance is 1/12
    for group in range(GROUPS):
        _regress_out(relevance, 3 * inputs + group)
    for i in range(inputs):
        relevance.spread[i] = relevance.gram[i, i]
    _keep_predictors(relevance, inputs, INPUT_GAIN, floor)
    if changes:
        _keep_predictors(relevance, 2 * inputs, CHANGE_GAIN, 2 * floor)
    for i in range(inputs):
        # An input that echoes the kept ones would be blamed for their errors.
        if not kept[i] and relevance.gram[i, i] >= INDEPENDENT * relevance.spread[i]:
            relevance.proven[i] |= _errors_depend_on(relevance.tallies[i])
        kept[i] |= relevance.proven[i]
    relevance.tallies.fill(0.0)
