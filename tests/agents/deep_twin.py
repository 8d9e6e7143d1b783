"""The neural kit in plain float64 NumPy, and a way to feed its agents by hand."""

import numpy as np

from rlglue_bridge import Observation, Range, Space, TaskSpec

LAYERS = ("first", "action", "second", "last")


def spec(inputs, actions, **more):
    seen = Space(doubles=(Range(count=inputs),)) if isinstance(inputs, int) else inputs
    return TaskSpec(seen, actions, **more)


def reals(count):
    return Space(doubles=(Range(-1, 1, count),))


def choices(count):
    return Space(ints=(Range(0, count - 1),))


def started(kind, task, **settings):
    agent = kind(kind.settings_type(**{"width": 64, "capacity": 1000, **settings}), 0)
    agent.agent_init(str(task))
    return agent


def feed(agent, observations, rewards):
    """Episodes of ten steps, which end and are cut off by turns. Returns the actions."""
    actions = []
    for step, (numbers, reward) in enumerate(zip(observations, rewards, strict=True)):
        seen = Observation([], numbers)
        if step % 20 == 10:
            agent.agent_end(reward)
        action = agent.agent_step(reward, seen) if step % 10 else agent.agent_start(seen)
        actions.append([*action.intArray, *action.doubleArray])
    return np.array(actions)


def part_of(network, part="weights"):
    return [getattr(getattr(network, layer), part).astype(float) for layer in LAYERS]


def dense(inputs):
    if not inputs.sparse:
        return inputs.values.astype(float)
    rows = np.zeros(inputs.values.shape)
    for row, length in enumerate(inputs.lengths):
        rows[row, inputs.columns[row, :length]] = inputs.values[row, :length]
    return rows


def _padded(rows, width):
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))


def run(weights, x, actions=None):
    """The outputs, and a function from their gradient to those of the weights and actions."""
    first, action, second, last = weights
    a = _padded(x[:, :0] if actions is None else actions, len(action))

    def hidden(z):
        scale = (z.var(axis=1, keepdims=True) + 1e-5) ** -0.5
        n = (z - z.mean(axis=1, keepdims=True)) * scale

        def back(g):
            g = g[:, :-1] * (n > 0)
            return scale * (g - g.mean(1, keepdims=True) - n * (g * n).mean(1, keepdims=True))

        return np.c_[np.maximum(n, 0), np.ones(len(n))], back

    h1, back1 = hidden(x @ first + a @ action)
    h2, back2 = hidden(h1 @ second)

    def back(g):
        g = _padded(g, last.shape[1])
        g2 = back2(g @ last.T)
        g1 = back1(g2 @ second.T)
        return [x.T @ g1, a.T @ g1, h1.T @ g2, h2.T @ g], g1 @ action.T

    return h2 @ last, back


def adam(network, gradients, step_size):
    """The weights after a step. Rows of the first layer that no input reached stay put."""
    t, stepped = network.steps + 1, []
    olds = zip(*(part_of(network, part) for part in ("weights", "mean", "square")), strict=True)
    for (weights, mean, square), gradient in zip(olds, gradients, strict=True):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        step = mean / (1 - 0.9**t) * np.sqrt(1 - 0.999**t) / (np.sqrt(square) + 1e-8)
        stepped.append(weights - step_size * step)
    stepped[0] = np.where(gradients[0].any(1, keepdims=True), stepped[0], network.first.weights)
    return stepped


def assert_step(before, after, loss, gradients, step_size):
    """The kernel's gradient is the slope of `loss`, and its new weights are the twin's."""
    weights, rng = part_of(before), np.random.default_rng(0)
    pairs = zip(part_of(before, "mean"), part_of(after, "mean"), strict=True)
    for layer, (old, new) in enumerate(pairs):  # Adam's mean shows the gradient that it was given
        used = np.where((new != old).any(1, keepdims=True), (new - 0.9 * old) / 0.1, 0)
        for _ in range(3):
            way = 1e-9 * rng.normal(size=used.shape)
            ends = [
                loss([w + side * way if i == layer else w for i, w in enumerate(weights)])
                for side in (1, -1)
            ]
            slack = 1e-3 * 1e-9 * np.linalg.norm(used) + 1e-14
            assert abs((ends[0] - ends[1]) / 2 - (used * way).sum()) <= slack
    for ours, twins in zip(part_of(after), adam(before, gradients, step_size), strict=True):
        np.testing.assert_allclose(ours, twins, atol=step_size / 100)


def assert_follows(before, after, network, share):
    for old, new, goal in zip(*map(part_of, (before, after, network)), strict=True):
        np.testing.assert_allclose(new, old + share * (goal - old), atol=1e-6)
