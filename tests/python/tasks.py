"""Small Gymnasium tasks for the tests of policies and loops."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Signpost(gymnasium.Env):
    """Nested spaces. It pays for the turn that the sign shows, and truncates after three steps."""

    observation_space = spaces.Dict(
        sign=spaces.Discrete(2, start=5),
        rest=spaces.Tuple([spaces.Box(0, 1, (1, 1)), spaces.MultiBinary(1)]),
    )
    action_space = spaces.Dict(turn=spaces.Discrete(2, start=-1), horn=spaces.MultiDiscrete([2]))

    def look(self):
        self.sign = int(self.np_random.integers(5, 7))
        return {"sign": self.sign, "rest": (np.zeros((1, 1), np.float32), np.ones(1, np.int8))}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.look(), {}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        reward = float(action["turn"] == self.sign - 6)
        return self.look(), reward, False, self.time == 3, {}


class Clock(gymnasium.Env):
    """Shows the time and pays it. The action 1 ends the episode."""

    observation_space, action_space = spaces.Discrete(1000), spaces.Discrete(2)

    def __init__(self, truncate_at=0):
        self.truncate_at = truncate_at

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, float(self.time), action == 1, self.time == self.truncate_at, {}
