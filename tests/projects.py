"""Small users' projects, written into the working folder and run through the Python API."""

import textwrap
from pathlib import Path

import polyglue

PRELUDE = """
import os, random, sys, time
import numpy as np
from rlglue_bridge import Action, Observation, Transition

class Base:
    def act(self): return 1
    def agent_start(self, observation): return Action(ints=[self.act()])
    def agent_step(self, reward, observation): return Action(ints=[self.act()])
"""
TASK = '''
import os, random
import numpy as np
from rlglue_bridge import Observation, Transition

class Pay:
    """Pays the action, from 0 to 9."""
    def pay(self, action): return float(action)
    def env_init(self):
        return ("VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR 1 OBSERVATIONS INTS (0 1) "
                "ACTIONS INTS (0 9) REWARDS (0 9) EXTRA")
    def env_start(self): return Observation(ints=[0])
    def env_step(self, action):
        return Transition(self.pay(action.intArray[0]), self.env_start(), False)
'''
PAY = "task.py:Pay"


def write(name, text=""):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def write_agent(name, body, head=""):
    """The class `Agent`, whose `act` gives the action."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return write(name, f"{PRELUDE}\n{textwrap.dedent(head)}\nclass Agent(Base):\n{body}\n")


def write_task(name, body):
    """The class `Task`, which changes `Pay`."""
    return write(
        name, f"{TASK}\nclass Task(Pay):\n{textwrap.indent(textwrap.dedent(body), '    ')}"
    )


def play(agents="agent.py:Agent", task=PAY, **options):
    """Ten rewards a cell."""
    return polyglue.run(task, agents, **{"steps": 11, "out": "out", "quiet": True} | options)


def totals(results):
    return [cell.total_reward for cell in results.cells]
