"""A tabular Q-learner to start from. It cuts each input's range into a few bins.

polyglue check examples/q_agent.py:QAgent
polyglue run examples/corridor.py:Corridor --agent examples/q_agent.py:QAgent --set epsilon=0.05
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from rlglue_bridge import Action, Agent, Observation, parse_task_spec
from rlglue_bridge.interfaces import seed_in
from rlglue_bridge.serving import serve_agent


class QAgent(Agent):
    # The constructor's keywords are the settings that --set reaches.
    def __init__(self, bins: int = 10, step_size: float = 0.2, epsilon: float = 0.1) -> None:
        self.bins, self.step_size, self.epsilon = bins, step_size, epsilon
        self.rng = np.random.default_rng()

    def agent_message(self, message: str) -> str:
        # `polyglue run` sends "seed N" before each init. Heeding it makes runs repeatable.
        if (seed := seed_in(message)) is not None:
            self.rng = np.random.default_rng(seed)
        return ""

    def agent_init(self, task_spec: str) -> None:
        # One agent may meet several MDPs, so start afresh here and not in the constructor.
        spec = parse_task_spec(task_spec)
        self.low, self.high = spec.observations.bounds()
        self.first_action, last = map(int, spec.actions.ints[0].limits)
        choices = last - self.first_action + 1
        self.values: dict[bytes, NDArray[np.float64]] = defaultdict(lambda: np.zeros(choices))

    def agent_start(self, observation: Observation) -> Action:
        # An episode that was cut off had no agent_end, so rely on nothing from the last one.
        return self.choose(self.values_at(observation))

    def agent_step(self, reward: float, observation: Observation) -> Action:
        values = self.values_at(observation)
        self.learn(reward + values.max())
        return self.choose(values)

    def agent_end(self, reward: float) -> None:
        self.learn(reward)

    def values_at(self, observation: Observation) -> NDArray[np.float64]:
        inputs = np.concatenate((observation.intArray, observation.doubleArray))
        cell = (inputs - self.low) / (self.high - self.low) * (self.bins - 1)
        return self.values[cell.round().tobytes()]

    def choose(self, values: NDArray[np.float64]) -> Action:
        explore = self.rng.random() < self.epsilon
        self.choice = int(self.rng.integers(len(values)) if explore else values.argmax())
        self.last_values = values
        return Action(ints=[self.first_action + self.choice])

    def learn(self, target: float) -> None:
        self.last_values[self.choice] += self.step_size * (target - self.last_values[self.choice])


if __name__ == "__main__":
    serve_agent(QAgent())  # connects to the core at RLGLUE_HOST and RLGLUE_PORT
