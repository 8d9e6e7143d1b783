"""Small agents and environments, most of them faulty, that the tests load by file name."""

import ctypes
import math
import os
import signal
import sys
import time

from rlglue_bridge import Action, Observation, Transition
from rlglue_bridge.serving import serve_agent, serve_environment

SPEC = (
    "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1 OBSERVATIONS DOUBLES (0 {}) "
    "ACTIONS INTS (0 1) REWARDS (0 1) EXTRA"
)


class Steady:
    """It has only the two methods that an agent must have."""

    def agent_start(self, observation):
        return Action(ints=[0])

    def agent_step(self, reward, observation):
        return Action(ints=[1])


class Faulty(Steady):
    def __init__(self, fault="raises"):
        self.fault = fault

    def agent_step(self, reward, observation):
        print("about to misbehave", flush=True)
        return {
            "raises": lambda: 1 / 0,
            "exits": lambda: sys.exit(3),
            "dies": lambda: os.kill(os.getpid(), signal.SIGKILL),
            "hangs": lambda: time.sleep(1000),
            "holds-gil": lambda: ctypes.PyDLL(None).sleep(1000),
            "range": lambda: Action(ints=[99]),
            "shape": lambda: Action(ints=[0, 0]),
            "fraction": lambda: Action(ints=[0.5]),
            "nothing": lambda: None,
        }[self.fault]()


class Echo(Steady):
    def __init__(self, **settings):
        print(settings)


class Announcer(Steady):
    def agent_start(self, observation):
        print("stepping", flush=True)
        return Action(ints=[0])


class NeedsEnd(Steady):
    is_live = False

    def agent_start(self, observation):
        if self.is_live:
            raise RuntimeError("started twice")
        self.is_live = True
        return Action(ints=[0])

    def agent_end(self, reward):
        self.is_live = False


class InitsOnce(Steady):
    def agent_init(self, task_spec):
        assert not hasattr(self, "task_spec")
        self.task_spec = task_spec


class Chatty(Steady):
    inits = 0

    def agent_init(self, task_spec):
        self.inits += 1
        print(f"init {self.inits}")

    def agent_message(self, message):
        print(f"heard {message}")


class Keeper(Steady):
    """Keeps each observation, and acts on whether the last one still has its value."""

    def agent_start(self, observation):
        self.kept = observation
        return Action(ints=[0])

    def agent_step(self, reward, observation):
        moved = observation.doubleArray[0] - self.kept.doubleArray[0]
        self.kept = observation
        return Action(ints=[int(moved)])


class Counter:
    """Pays the action, and ends on its `length`th transition. It reuses one observation."""

    def __init__(self, length=4, poison=""):
        self.length, self.poison = length, poison
        self.seen = Observation(doubles=[0.0])

    def env_init(self):
        return SPEC.format(self.length)

    def env_start(self):
        self.seen.doubleArray[0] = 0.0
        return self.seen

    def env_step(self, action):
        self.seen.doubleArray[0] += math.nan if self.poison == "observation" else 1
        reward = math.inf if self.poison == "reward" else action.intArray[0]
        return Transition(reward, self.seen, self.seen.doubleArray[0] == self.length)


if __name__ == "__main__":
    served = globals()[sys.argv[1]]()
    (serve_environment if hasattr(served, "env_step") else serve_agent)(served)
