"""Regenerates the weights that `neuro` ships with: `python -m polyglue.experiments.pretrain_neuro`.

It flies train0-train9 through the Environment interface, as an entrant could, and sees nothing but
observations and rewards. The first round is flown by the weak baseline, the second by the teacher
that came of the first, which keeps closer to the hover that the model should describe.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import polyglue.agents.neuro
from polyglue.agents.hover_baseline import GAINS, TRIM, HoverBaseline
from polyglue.agents.neuro import Neuro, NeuroSettings
from polyglue.agents.neuro.disturbances import (
    ABSENT,
    ACTION,
    CHANNELS,
    CONSTANT,
    FIRST_FORECAST,
    PARTS,
    WATCHED,
    begin_episode,
    expect,
    new_log,
    observe,
)
from polyglue.agents.neuro.model_rollouts import evolve, new_rollouts
from polyglue.agents.neuro.network import WEIGHTS
from polyglue.agents.neuro.pretrained import FILE_NAME, Pretrained
from polyglue.environments.helicopter import Helicopter, HelicopterSettings
from rlglue_bridge import Action, Agent, parse_task_spec
from rlglue_bridge.compiled import Floats, Floats2, Floats3
from rlglue_bridge.files import atomic_write

SHIPPED = Path(polyglue.agents.neuro.__file__).with_name(FILE_NAME)
_MDPS = [f"train{number}" for number in range(10)]
_ROUNDS = 2
_BRIEF_NOISE = np.array([0.04, 0.04, 0.015, 0.03])  # the most added to each control for one step
_HELD_NOISE = np.array([0.05, 0.05, 0.005, 0.05])  # and for _HELD_STEPS
_HELD_STEPS = 40  # long enough to bring out the slow motion
_LAGS = 80  # steps for which a perturbation is traced


class Flight(NamedTuple):
    """Row t holds an observation, its reward, the action that followed and the noise within it."""

    observations: Floats2
    rewards: Floats
    actions: Floats2
    noise: Floats2


def fly(pilot: Agent, mdp: str, noise: Floats2, rng: np.random.Generator) -> Flight:
    """One episode, until it ends or the noise runs out."""
    environment = Helicopter(HelicopterSettings(mdp=mdp), int(rng.integers(2**31)))
    pilot.agent_init(environment.env_init())
    observation, reward, rows = environment.env_start(), 0.0, []
    action = pilot.agent_start(observation)
    for perturbation in noise:
        controls = np.clip(action.doubleArray + perturbation, -1, 1)
        rows.append((observation.doubleArray, reward, controls, perturbation))
        outcome = environment.env_step(Action([], controls))
        if outcome.terminal:
            break
        observation, reward = outcome.o, outcome.r
        action = pilot.agent_step(reward, observation)
    return Flight(*map(np.array, zip(*rows, strict=True)))


def draw_noise(steps: int, rng: np.random.Generator) -> Floats2:
    """Exploration noise for each step and control."""
    brief, held = rng.uniform(-1, 1, (2, steps, CHANNELS))
    return np.array(_BRIEF_NOISE * brief + _HELD_NOISE * held[np.arange(steps) // _HELD_STEPS])


def fit_motion(flights: list[Flight]) -> Floats3:
    """Two-stage least squares, with the recent noise as the instrument.

    Plain regression would be biased: gusts last for several steps, and the pilot reacts to them.
    """
    motion = np.zeros((CHANNELS, PARTS, PARTS + 2))
    for channel, watched in enumerate(WATCHED):
        parts = np.flatnonzero(watched != ABSENT)
        blocks = []
        for flight in flights:
            seen, ones = flight.observations[:, watched[parts]], np.ones(len(flight.rewards))
            lagged = [np.roll(flight.noise[:, channel], lag) for lag in range(_LAGS)]
            now = np.column_stack([seen, flight.actions[:, channel], ones])
            blocks.append((np.column_stack(lagged)[_LAGS:-1], now[_LAGS:-1], seen[_LAGS + 1 :]))
        noise, causes, effects = map(np.concatenate, zip(*blocks, strict=True))
        # Each wind has its own mean, which must not be mistaken for an effect of the state.
        centred = np.concatenate([now[:, :-1] - now[:, :-1].mean(0) for _, now, _ in blocks])
        outcomes = np.concatenate([after - after.mean(0) for _, _, after in blocks])
        slopes = _solve(noise @ _solve(noise, centred), outcomes)
        motion[channel][np.ix_(parts, np.append(parts, ACTION))] = slopes.T
        motion[channel, parts, CONSTANT] = (effects - causes[:, :-1] @ slopes).mean(0)
    return _rounded(motion)


def fit_prices(flights: list[Flight]) -> Floats2:
    """Regress the cost on the squared observations."""
    squares = np.concatenate([flight.observations for flight in flights]) ** 2
    prices = _solve(squares, -np.concatenate([flight.rewards for flight in flights]))
    return _rounded(np.where(WATCHED == ABSENT, 0.0, prices[WATCHED]))


def find_tilt_limit(rng: np.random.Generator) -> float:
    """Lean ever harder on the rudder until the episode ends."""
    noise = np.outer(np.linspace(0, 0.1, 5000), [0, 0, 1, 0])
    attitudes = [fly(HoverBaseline(), mdp, noise, rng).observations[:, 9:] for mdp in _MDPS]
    return float(_rounded(np.linalg.norm(np.concatenate(attitudes), axis=1).max()))


def evolve_teacher(
    flights: list[Flight],
    motion: Floats3,
    prices: Floats2,
    generations: int,
    rng: np.random.Generator,
) -> Floats2:
    """The agent's own evolution, from the baseline's gains, against all the winds at once."""
    bounds = parse_task_spec(Helicopter.task_spec).observations.bounds()
    log = new_log(motion, *bounds, sum(len(flight.rewards) for flight in flights))
    for flight in flights:
        begin_episode(log)
        for observation, action in zip(flight.observations, flight.actions, strict=True):
            observe(log, observation, True)
            expect(log, action)
    log.records[:, :, FIRST_FORECAST:] = 0  # the teacher must fly winds that it has never met
    baseline = np.zeros((CHANNELS, WEIGHTS))
    baseline[:, :PARTS] = np.where(WATCHED == ABSENT, 0, np.take_along_axis(GAINS, WATCHED, 1))
    baseline[:, PARTS] = TRIM
    rollouts = new_rollouts(baseline, prices)
    evolve(rollouts, log, generations, rng)
    return _rounded(rollouts.population.mean)


def pretrain(steps: int = 5000, generations: int = 400) -> Pretrained:
    """Each round flies each MDP twice for `steps` steps: once noisy and once calm."""
    rng = np.random.default_rng(0)
    tilt_limit = find_tilt_limit(rng)
    pilot: Agent = HoverBaseline()
    for _ in range(_ROUNDS):
        noisy = [fly(pilot, mdp, draw_noise(steps, rng), rng) for mdp in _MDPS]
        calm = [fly(pilot, mdp, np.zeros((steps, CHANNELS)), rng) for mdp in _MDPS]
        motion, prices = fit_motion(noisy), fit_prices(noisy)
        teacher = evolve_teacher(calm, motion, prices, generations, rng)
        pretrained = Pretrained(motion, prices, teacher, tilt_limit)
        pilot = Neuro(NeuroSettings(evolve=False), pretrained=pretrained)
    return pretrained


def _solve(causes: NDArray[Any], effects: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.linalg.lstsq(causes, effects)[0])


def _rounded(numbers: NDArray[Any]) -> NDArray[Any]:
    """Drops the digits that depend on the linear algebra library, and the sign of zero."""
    return np.asarray(np.round(numbers, 5) + 0.0)


def main() -> None:
    """Train, and write the weights."""
    parser = argparse.ArgumentParser(description="Train the weights that neuro ships with.")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the shipped file")
    out = parser.parse_args().out
    if out.is_dir() or not out.parent.is_dir():
        parser.error(f"{out} must name a file in a folder that exists")
    text = pretrain().to_json()
    with atomic_write(out) as file:
        file.write(text.encode())
    print(f"wrote {out}")


if __name__ == "__main__":
    main()
