"""Registers MinAtar's games, for `gym/benchmarks.minatar_ids:MinAtar/Breakout-v1`."""

from minatar.gym import register_envs

register_envs()
