"""Reward per step on the tasks outside the Polyathlon: `python -m benchmarks.unseen [TASK...]`."""

import sys

import numpy as np

from benchmarks.unseen_tasks import HELD_OUT, TASKS, UnseenSettings, UnseenTask
from polyglue.agents.ace import Ace
from polyglue.agents.knn.poly import PolyAgent
from polyglue.agents.sarsa import Sarsa
from polyglue.agents.uniform import RandomAgent
from polyglue.experiments.protocol import prove
from rlglue_bridge import Agent

STEPS, SEEDS = 200_000, range(3)
SHORTER = {"lander": 10_000}  # with 30 inputs, `poly` takes milliseconds a step


def reward_per_step(agent: Agent, task: str, scale: float = 1.0) -> float:
    """The mean over the seeds, in the task's own units."""
    steps = SHORTER.get(task, STEPS)
    settings = UnseenSettings(mdp=task, reward_scale=scale)
    outcomes = (prove(agent, UnseenTask(settings), steps, seed, task) for seed in SEEDS)
    return float(np.mean([outcome.episodes.total_reward for outcome in outcomes])) / steps / scale


def main(tasks: list[str]) -> None:
    print("| Task | `random` | `poly` | `sarsa` | `ace` | `ace`, ×100 | `ace`, ×0.01 |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for task in tasks:
        rates = [reward_per_step(agent, task) for agent in (RandomAgent(), PolyAgent(), Sarsa())]
        rates += [reward_per_step(Ace(), task, scale) for scale in (1, 100, 0.01)]
        name = f"{task} (held out)" if task in HELD_OUT else task
        print(f"| {name} |", " | ".join(f"{rate:.4f}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(TASKS))
