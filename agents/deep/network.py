"""A network of two hidden layers, its gradients, and Adam (Kingma and Ba, 2015).

    h₁ = relu(norm([1, x] W₁ + a Wₐ))      h₂ = relu(norm([h₁, 1] W₂))      y = [h₂, 1] W₃

`norm` is layer normalisation with no gain (Ba, Kiros and Hinton, 2016): it gives each row mean 0
and variance 1. `a` is a critic's action. With sparse inputs, only the rows of W₁ that a batch uses
are read, and only those take an Adam step.
"""

import math

import numpy as np

from polyglue.agents.deep.inputs import Inputs
from polyglue.agents.deep.matrices import NO, YES, ZERO, matrix, multiply, padded, transpose
from polyglue.agents.simd import (
    LANES,
    Singles2,
    load,
    multiply_add,
    repeat,
    sqrt,
    store,
    total,
    where_positive,
)
from rlglue_bridge.compiled import Ints, State, kernel

BLOCK = 4 * LANES  # a hidden layer's width is a multiple of it
MEAN_DECAY, SQUARE_DECAY, ADAM_FLOOR = 0.9, 0.999, 1e-8
VARIANCE_FLOOR = 1e-5
_TINY = 1e-15  # what idle moments and weights decay to, since denormal numbers are slow


class Layer(State):
    """Weights of shape (inputs, outputs), with their gradient and Adam's moments."""

    weights: Singles2
    gradient: Singles2
    mean: Singles2
    square: Singles2


class Network(State):
    """The weights. A pass through them is kept in a `Workspace`."""

    first: Layer
    action: Layer
    second: Layer
    last: Layer
    action_count: int
    output_count: int
    used: Ints  # 1 for each row of `first` that has a sparse gradient
    used_rows: Ints  # the first `used_count` are those rows
    used_count: int = 0
    steps: int = 0  # of Adam


class Hidden(State):
    """One hidden layer's numbers for a batch."""

    normalised: Singles2  # (rows, width)
    scale: Singles2  # (rows, 16): 1 / deviation, in each lane
    output: Singles2  # (rows, width + 16); column `width` is 1
    gradient: Singles2  # (rows, width)


class Workspace(State):
    """A batch's way through a network. Networks of one shape may take turns with it."""

    actions: Singles2
    first: Hidden
    second: Hidden
    output: Singles2
    output_gradient: Singles2
    action_gradient: Singles2
    action_transposed: Singles2
    second_transposed: Singles2
    last_transposed: Singles2


def _layer(weights: Singles2, trained: bool) -> Layer:
    rows, columns = weights.shape
    gradient, mean, square = (matrix(rows * trained, columns) for _ in range(3))
    layer = Layer(weights=matrix(rows, columns), gradient=gradient, mean=mean, square=square)
    layer.weights[:] = weights
    return layer


def _network(weights: list[Singles2], actions: int, outputs: int, trained: bool) -> Network:
    first, action, second, last = (_layer(each, trained) for each in weights)
    used, used_rows = np.zeros((2, len(first.gradient)), np.int64)
    return Network(
        first=first,
        action=action,
        second=second,
        last=last,
        action_count=actions,
        output_count=outputs,
        used=used,
        used_rows=used_rows,
    )


def new_network(
    columns: int, actions: int, width: int, outputs: int, rng: np.random.Generator
) -> Network:
    """Random weights, for inputs of `columns` and a critic's `actions`. Outputs start small."""

    def uniform(rows: int, units: int, limit: float) -> Singles2:
        return rng.uniform(-limit, limit, (rows, units)).astype(np.float32)

    first = uniform(columns, width, (columns - 1 + actions) ** -0.5)
    first[0] = uniform(1, width, 0.7)  # beside small biases, `norm` would hide an input's size
    action = uniform(padded(actions), width, (columns - 1 + actions) ** -0.5)
    last = uniform(width + 1, padded(outputs), 0.1 * width**-0.5)
    action[actions:], last[:, outputs:] = 0, 0
    second = uniform(width + 1, width, width**-0.5)
    return _network([first, action, second, last], actions, outputs, trained=True)


def follower(network: Network) -> Network:
    """A copy that cannot be trained, for `follow`."""
    layers = network.first, network.action, network.second, network.last
    weights = [layer.weights for layer in layers]
    return _network(weights, network.action_count, network.output_count, trained=False)


def new_workspace(network: Network, rows: int) -> Workspace:
    """Room for batches of up to `rows`."""
    (actions, width), outputs = network.action.weights.shape, network.last.weights.shape[1]

    def hidden() -> Hidden:
        output = matrix(rows, width + LANES)
        output[:, width] = 1
        return Hidden(
            normalised=matrix(rows, width),
            scale=matrix(rows, LANES),
            output=output,
            gradient=matrix(rows, width),
        )

    return Workspace(
        actions=matrix(rows, actions),
        first=hidden(),
        second=hidden(),
        output=matrix(rows, outputs),
        output_gradient=matrix(rows, outputs),
        action_gradient=matrix(rows, actions),
        action_transposed=matrix(width, actions),
        second_transposed=matrix(width, width),
        last_transposed=matrix(outputs, width),
    )


@kernel
def _activate(hidden: Hidden, rows: int) -> None:
    """Normalise each row of `hidden.normalised` in place, and rectify it into the output."""
    sums, width = hidden.normalised, hidden.normalised.shape[1]
    share = repeat(1 / width)
    # Two passes, so that the processor need not wait for a row's square root.
    for row in range(rows):
        first = second = repeat(0.0)
        for at in range(row * width, (row + 1) * width, 2 * LANES):
            a, b = load(sums, at), load(sums, at + LANES)
            first, second = first + (a + b), second + multiply_add(a, a, b * b)
        mean = total(first) * share
        variance = total(second) * share - mean * mean
        deviation = sqrt(where_positive(variance, variance) + repeat(VARIANCE_FLOOR))
        store(hidden.scale, row * LANES, repeat(1.0) / deviation)
        store(hidden.output, row * (width + LANES), mean)
    for row in range(rows):
        mean, scale = load(hidden.output, row * (width + LANES)), load(hidden.scale, row * LANES)
        for at in range(row * width, (row + 1) * width, 2 * LANES):
            a, b = (load(sums, at) - mean) * scale, (load(sums, at + LANES) - mean) * scale
            store(sums, at, a)
            store(sums, at + LANES, b)
            store(hidden.output, at + row * LANES, where_positive(a, a))
            store(hidden.output, at + (row + 1) * LANES, where_positive(b, b))


@kernel
def _deactivate(hidden: Hidden, rows: int) -> None:
    """Take `hidden.gradient` back through the rectifier and the normalisation."""
    normalised, gradient, width = hidden.normalised, hidden.gradient, hidden.gradient.shape[1]
    share = repeat(-1 / width)
    for row in range(rows):
        mean = slope = repeat(0.0)
        for at in range(row * width, (row + 1) * width, 2 * LANES):
            x, y = load(normalised, at), load(normalised, at + LANES)
            a, b = (
                where_positive(x, load(gradient, at)),
                where_positive(y, load(gradient, at + LANES)),
            )
            mean, slope = mean + (a + b), slope + multiply_add(a, x, b * y)
        mean, slope, scale = (
            total(mean) * share,
            total(slope) * share,
            load(hidden.scale, row * LANES),
        )
        for at in range(row * width, (row + 1) * width, 2 * LANES):
            x, y = load(normalised, at), load(normalised, at + LANES)
            a, b = (
                where_positive(x, load(gradient, at)),
                where_positive(y, load(gradient, at + LANES)),
            )
            store(gradient, at, multiply_add(x, slope, a + mean) * scale)
            store(gradient, at + LANES, multiply_add(y, slope, b + mean) * scale)


@kernel
def _sparse_product(out: Singles2, inputs: Inputs, weights: Singles2, rows: int) -> None:
    width = weights.shape[1]
    for row in range(rows):
        for block in range(0, width, BLOCK):
            a = b = c = d = repeat(0.0)
            for entry in range(inputs.lengths[row]):
                x = repeat(inputs.values[row, entry])
                at = inputs.columns[row, entry] * width + block
                a = multiply_add(x, load(weights, at), a)
                b = multiply_add(x, load(weights, at + LANES), b)
                c = multiply_add(x, load(weights, at + 2 * LANES), c)
                d = multiply_add(x, load(weights, at + 3 * LANES), d)
            at = row * width + block
            store(out, at, a)
            store(out, at + LANES, b)
            store(out, at + 2 * LANES, c)
            store(out, at + 3 * LANES, d)


@kernel
def _sparse_gradient(network: Network, inputs: Inputs, errors: Singles2, rows: int) -> None:
    gradient, width = network.first.gradient, errors.shape[1]
    for row in range(rows):
        for entry in range(inputs.lengths[row]):
            column, x = inputs.columns[row, entry], repeat(inputs.values[row, entry])
            if not network.used[column]:
                network.used[column], network.used_rows[network.used_count] = 1, column
                network.used_count += 1
            for unit in range(0, width, LANES):
                at, error = column * width + unit, load(errors, row * width + unit)
                store(gradient, at, multiply_add(x, error, load(gradient, at)))


@kernel
def forward(network: Network, work: Workspace, inputs: Inputs, rows: int) -> None:
    """Fill `work.output` from the first `rows` of `inputs` and of `work.actions`."""
    first, second, weights = work.first, work.second, network.first.weights
    depth = len(network.second.weights)
    if inputs.sparse:
        _sparse_product(first.normalised, inputs, weights, rows)
    else:
        multiply(first.normalised, inputs.values, weights, rows, len(weights), NO, NO)
    actions = network.action_count
    if actions:
        multiply(first.normalised, work.actions, network.action.weights, rows, actions, NO, YES)
    _activate(first, rows)
    multiply(second.normalised, first.output, network.second.weights, rows, depth, NO, NO)
    _activate(second, rows)
    multiply(work.output, second.output, network.last.weights, rows, depth, NO, NO)


@kernel
def backward(
    network: Network, work: Workspace, inputs: Inputs, rows: int, to_weights: bool
) -> None:
    """Take `work.output_gradient` back through the latest forward pass.

    It is added to the weights' gradients, or else it goes to `work.action_gradient`.
    """
    first, second, errors = work.first, work.second, work.output_gradient
    width = len(work.second_transposed)
    transpose(work.last_transposed, network.last.weights)
    multiply(second.gradient, errors, work.last_transposed, rows, network.output_count, NO, NO)
    _deactivate(second, rows)
    transpose(work.second_transposed, network.second.weights)
    multiply(first.gradient, second.gradient, work.second_transposed, rows, width, NO, NO)
    _deactivate(first, rows)
    if not to_weights:
        transpose(work.action_transposed, network.action.weights)
        multiply(work.action_gradient, first.gradient, work.action_transposed, rows, width, NO, NO)
        return
    multiply(network.last.gradient, second.output, errors, width + 1, rows, YES, YES)
    multiply(network.second.gradient, first.output, second.gradient, width + 1, rows, YES, YES)
    actions, gradient = network.action_count, network.first.gradient
    multiply(network.action.gradient, work.actions, first.gradient, actions, rows, YES, YES)
    if inputs.sparse:
        _sparse_gradient(network, inputs, first.gradient, rows)
    else:
        multiply(gradient, inputs.values, first.gradient, len(gradient), rows, YES, YES)


@kernel
def _adam(layer: Layer, first_row: int, end_row: int, step_size: float) -> None:
    width = layer.weights.shape[1]
    for at in range(first_row * width, end_row * width, LANES):
        gradient = load(layer.gradient, at) + repeat(_TINY)
        mean, square = load(layer.mean, at), load(layer.square, at)
        mean = multiply_add(repeat(1 - MEAN_DECAY), gradient - mean, mean)
        square = multiply_add(repeat(1 - SQUARE_DECAY), gradient * gradient - square, square)
        step = mean / (sqrt(square) + repeat(ADAM_FLOOR))
        store(layer.weights, at, multiply_add(repeat(-step_size), step, load(layer.weights, at)))
        store(layer.mean, at, mean)
        store(layer.square, at, square)
        store(layer.gradient, at, repeat(0.0))


@kernel
def descend(network: Network, step_size: float) -> None:
    """Take an Adam step against the gradients, and clear them."""
    network.steps += 1
    steps = float(network.steps)
    step_size *= math.sqrt(1 - SQUARE_DECAY**steps) / (1 - MEAN_DECAY**steps)
    if network.used_count == 0:
        _adam(network.first, ZERO, len(network.first.weights), step_size)
    for entry in range(network.used_count):
        row = network.used_rows[entry]
        _adam(network.first, row, row + 1, step_size)
        network.used[row] = 0
    network.used_count = 0
    _adam(network.action, ZERO, network.action_count, step_size)
    _adam(network.second, ZERO, len(network.second.weights), step_size)
    _adam(network.last, ZERO, len(network.last.weights), step_size)


@kernel
def _blend(copy: Layer, layer: Layer, share: float) -> None:
    for at in range(0, layer.weights.size, LANES):
        old = load(copy.weights, at)
        store(copy.weights, at, multiply_add(repeat(share), load(layer.weights, at) - old, old))


@kernel
def follow(copy: Network, network: Network, share: float) -> None:
    """Move the copy's weights a share of the way to the network's."""
    _blend(copy.first, network.first, share)
    _blend(copy.action, network.action, share)
    _blend(copy.second, network.second, share)
    _blend(copy.last, network.last, share)


@kernel
def shrink(layer: Layer, share: float) -> None:
    """Weight decay: move the weights a share of the way to zero."""
    for at in range(0, layer.weights.size, LANES):
        old = load(layer.weights, at)
        store(layer.weights, at, multiply_add(repeat(share), repeat(_TINY) - old, old))
