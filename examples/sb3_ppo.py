"""Stable-Baselines3's PPO as an entrant. It needs `pip install stable-baselines3`.

polyglue run gym/CartPole-v1 --agent examples/sb3_ppo.py:ppo --steps 20000 --evaluate 10
"""

import contextlib
from typing import Any

import gymnasium
from stable_baselines3 import PPO

from polyglue import BudgetSpent


# The keywords after the first three are the settings that --set reaches.
def ppo(env: gymnasium.Env[Any, Any], steps: int, seed: int, learning_rate: float = 3e-4) -> Any:
    """Train until the budget is spent, and return the model for --evaluate to play."""
    network = "MultiInputPolicy" if env.observation_space.shape is None else "MlpPolicy"
    model = PPO(network, env, learning_rate=learning_rate, seed=seed, device="cpu")
    with contextlib.suppress(BudgetSpent):
        model.learn(steps)
    return model
