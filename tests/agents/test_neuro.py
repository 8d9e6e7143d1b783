"""The neuro-evolution agent: its parts against plain NumPy, its safety, and what it learns."""

import dataclasses
import json

import numpy as np
import pytest

from benchmarks.helicopter_safety import corner_winds, swinging_winds
from polyglue.agents.hover_baseline import HoverBaseline
from polyglue.agents.neuro import Neuro, NeuroSettings, disturbances, ma_es
from polyglue.agents.neuro.model_rollouts import roll_out
from polyglue.agents.neuro.network import FIRST_HIDDEN, SPREAD, WEIGHTS
from polyglue.agents.neuro.pretrained import Pretrained
from polyglue.agents.neuro.selection import (
    CHALLENGER,
    CHAMPION,
    TEACHER,
    add_challenger,
    add_cost,
    end_flight,
    new_selection,
)
from polyglue.environments.helicopter import Helicopter, HelicopterSettings
from polyglue.experiments import pretrain_neuro
from polyglue.experiments.activity import Activity
from polyglue.experiments.compiled_loop import spend_compiled
from polyglue.experiments.episodes import Episodes
from polyglue.experiments.protocol import prove
from rlglue_bridge import PolyglueError, parse_task_spec
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.taskspec import Range, Space

EPISODE = 6000
SPEC = parse_task_spec(Helicopter.task_spec)
GALE = (0, 1e-6, 0.75, 1) * 2  # 10 m/s on both axes, throughout
SWING = (0, 0.02, 0.75, 1) * 2


def helicopter(**settings):
    return Helicopter(HelicopterSettings.parse(settings), seed=0)


def paired(environment, **settings):
    agent = Neuro(NeuroSettings(**settings), seed=0)
    agent.agent_init(environment.env_init())
    return agent, environment


def play(agent, environment, steps):
    """Go on without a new init, and give the returns."""
    episodes = Episodes(steps)
    spend_compiled(agent, environment, SPEC, steps, 0, episodes, Activity())
    return episodes.returns


def plain_network(weights, parts, features):
    inputs = np.array([parts[0], np.clip(parts[1], -1.5, 1.5), parts[2], parts[3]])
    hidden = weights[FIRST_HIDDEN:].reshape(-1, 5)
    drives = hidden[:, :4] @ inputs
    linear = weights[:FIRST_HIDDEN] @ [*inputs, *features]
    return np.clip(linear + hidden[:, 4] @ (drives / (1 + abs(drives))), -1, 1)


def put_in_batch(state, offspring):
    state.rollouts.batch[: offspring.size] = offspring.T.ravel()


def test_rolling_out_the_network_that_flew_gives_the_real_cost():
    agent = Neuro()
    outcome = prove(agent, helicopter(mdp="train8"), 1500, episode_limit=400)
    state, total = agent.state, 0.0
    for channel, weights in enumerate(agent.pretrained.teacher):
        put_in_batch(state, np.tile(weights, (ma_es.CHILDREN, 1)))
        roll_out(state.rollouts, state.log, channel)
        total += state.rollouts.population.costs[0]
    last_step = np.square(state.log.parts).sum()
    assert total + last_step == pytest.approx(-outcome.episodes.total_reward, rel=1e-9)


def test_the_rollouts_match_a_plain_rollout():
    agent, channel = Neuro(), 1
    prove(agent, helicopter(), 2 * EPISODE + 120, episode_limit=EPISODE)
    state, teacher = agent.state, agent.pretrained.teacher[channel]
    changes = 0.1 * np.random.default_rng(0).normal(size=(ma_es.CHILDREN, WEIGHTS))
    put_in_batch(state, teacher + changes * SPREAD)
    roll_out(state.rollouts, state.log, channel)
    for change, cost in zip(changes, state.rollouts.population.costs, strict=True):
        expected, total = np.zeros(4), 0.0
        for record in state.log.records[channel, : state.log.filled - 1]:
            parts = expected + record[:4]
            action = plain_network(
                teacher + change * SPREAD, parts, record[disturbances.FIRST_FEATURE :]
            )
            expected = agent.pretrained.motion[channel] @ [*parts, action, 1]
            total += parts @ parts
        assert cost == pytest.approx(total * (1 + 1e-4 * change @ change), rel=1e-8)


def test_the_log_forecasts_from_earlier_episodes_alone():
    log = disturbances.new_log(np.zeros((4, 4, 6)), *SPEC.observations.bounds(), 20)
    forecasts = []
    for speeds in ([0, 1, 2], [0, 3, 4], [0]):
        disturbances.begin_episode(log)
        for speed in speeds:
            disturbances.observe(log, speed * np.eye(12)[1], True)
            forecasts.append(log.records[0, log.current, disturbances.FIRST_FORECAST :].tolist())
    assert forecasts[:3] == [[0] * 5] * 3
    assert forecasts[4] == pytest.approx([1 - 0.3, 2 - 0.3, 0, 0, 0])
    assert forecasts[6] == [0, 2, 3, 0, 0]


def test_a_generation_matches_the_published_update():
    rng, s = np.random.default_rng(0), ma_es
    population, offspring = (
        s.new_population(np.ones((4, WEIGHTS)), 0.3),
        np.zeros(s.CHILDREN * WEIGHTS),
    )
    shape = rng.normal(size=(WEIGHTS, WEIGHTS))
    population.shape[2], population.path[2] = shape, 0.5
    s.sample(population, 2, rng, offspring)
    assert offspring.reshape(WEIGHTS, -1) == pytest.approx(1 + 0.3 * shape @ population.draws.T)
    population.costs[:] = rng.random(s.CHILDREN)
    s.select(population, 2)
    ranked, eye = population.draws[np.argsort(population.costs)], np.eye(WEIGHTS)
    z = s.RANK_WEIGHTS @ ranked
    path = (1 - s.C_S) * 0.5 + np.sqrt(s.MU_EFF * s.C_S * (2 - s.C_S)) * z
    change = s.C_1 * (np.outer(path, path) - eye)
    change += s.C_MU * (ranked.T * s.RANK_WEIGHTS @ ranked - eye)
    assert population.mean[2] == pytest.approx(1 + 0.3 * shape @ z)
    assert population.shape[2] == pytest.approx(shape @ (eye + change / 2))
    assert population.sigma[2] == pytest.approx(0.3 * np.exp(s.C_S / 2 * (path @ path / 23 - 1)))


def test_the_strategy_solves_a_skewed_quadratic():
    rng = np.random.default_rng(0)
    skew = np.logspace(0, 2, WEIGHTS)[:, None] * np.linalg.qr(rng.normal(size=(WEIGHTS,) * 2))[0]
    population = ma_es.new_population(np.ones((4, WEIGHTS)), 0.3)
    offspring = np.zeros((WEIGHTS, ma_es.CHILDREN))
    for _ in range(2000):
        ma_es.sample(population, 0, rng, offspring.ravel())
        population.costs[:] = np.square(skew @ offspring).sum(0)
        ma_es.select(population, 0)
    assert abs(population.mean[0]).max() < 1e-6


@pytest.mark.parametrize(
    ("reward", "pilot", "champion"),
    [(-0.9, CHALLENGER, 7), (-1.1, CHALLENGER, 0), (-3, CHAMPION, 0)],
)
def test_a_challenger_must_earn_more_and_a_poor_one_is_stopped(reward, pilot, champion):
    selection = new_selection(np.zeros((4, WEIGHTS)), 1000)
    for record in range(1000):
        add_cost(selection, -1.0, record)
    end_flight(selection, 1000)
    add_challenger(selection, np.full((4, WEIGHTS), 7.0))
    selection.pilot = CHALLENGER
    for record in range(1000):
        add_cost(selection, reward, record)
    assert selection.pilot == pilot
    end_flight(selection, 1000)
    assert (selection.networks[CHAMPION] == champion).all()


def test_a_champion_that_needs_rescuing_loses_its_title():
    agent, environment = paired(helicopter())
    selection = agent.state.selection
    selection.networks[CHAMPION] *= -1
    play(agent, environment, EPISODE + 1)
    assert (selection.rescues, environment.state.crashes) == (1, 0)
    assert (selection.networks[CHAMPION] == selection.networks[TEACHER]).all()


@pytest.mark.parametrize("wind", [GALE, SWING])
def test_no_network_can_crash_it(wind):
    agent, environment = paired(helicopter(wind=wind), evolve=False)
    selection, rng = agent.state.selection, np.random.default_rng(0)
    for size in np.logspace(-1, 1, 100):
        wild = agent.pretrained.teacher + size * SPREAD * rng.normal(size=(4, WEIGHTS))
        selection.networks[CHAMPION] = wild.ravel()
        play(agent, environment, 1000)
    assert environment.state.crashes == 0 and selection.rescues > 60


def test_the_gale_is_a_real_danger():
    assert prove(HoverBaseline(), helicopter(wind=GALE), EPISODE).report["crashes"] > 0


def test_it_does_not_crash_in_extreme_winds():
    agent = Neuro(NeuroSettings(generations=10))
    for wind in corner_winds() + swinging_winds():
        assert prove(agent, helicopter(wind=wind), 3 * EPISODE).report == {"crashes": 0}, wind


def test_evolution_earns_its_place():
    evolved, fixed = Neuro(), Neuro(NeuroSettings(evolve=False))
    returns = [
        prove(agent, helicopter(mdp="train6"), 12 * EPISODE).episodes.returns
        for agent in (evolved, fixed)
    ]
    assert returns[0][0] == returns[1][0]
    assert returns[0][-4:].mean() > -125 and returns[1][-4:].mean() < -200
    assert (fixed.state.selection.networks == fixed.pretrained.teacher.ravel()).all()


@pytest.mark.parametrize("limit", [1, 2, 50, 2500])
def test_it_survives_episodes_that_are_cut_off(limit):
    agent = Neuro()
    outcome = prove(agent, helicopter(mdp="train8"), 30_000, episode_limit=limit)
    assert outcome.report == {"crashes": 0} and agent.state.selection.trials > 5
    if limit >= 50:
        first, *_, last = np.array_split(outcome.episodes.returns, 12)
        assert last.mean() > 0.85 * first.mean()


def test_it_flies_on_when_an_episode_outlasts_the_log():
    agent, environment = paired(helicopter())
    action = agent.agent_start(environment.env_start())
    for _ in range(9000):
        environment.state.steps %= 5000
        outcome = environment.env_step(action)
        action = agent.agent_step(outcome.r, outcome.o)
    assert play(agent, environment, EPISODE)[0] > -300 and environment.state.crashes == 0


@pytest.mark.parametrize("frozen", [False, True])
def test_it_stays_safe_when_the_wind_changes(frozen):
    agent, environment = paired(helicopter(wind=(1, 0.02, 0, 0) * 2))
    play(agent, environment, 8 * EPISODE)
    agent.freeze(frozen)
    before = agent.state.selection.networks.copy()
    (gale := helicopter(wind=GALE)).env_init()
    play(agent, gale, 6 * EPISODE)
    assert gale.state.crashes == 0
    assert (agent.state.selection.networks == before).all() == frozen


@pytest.mark.parametrize(
    "change",
    [
        {"observations": Space(doubles=(Range(0, 1, 6),))},
        {"observations": Space(doubles=(Range(None, None, 12),))},
        {"actions": Space(ints=(Range(-1, 1, 4),))},
        {"actions": Space(doubles=(Range(0, 1, 4),))},
    ],
)
def test_it_refuses_other_tasks(change):
    with pytest.raises(UnsuitableTask, match="it needs a helicopter"):
        Neuro().agent_init(str(dataclasses.replace(SPEC, **change)))


def test_pretraining_is_repeatable_and_meets_the_training_mdps_alone(monkeypatch):
    met = set()

    def spy(settings, seed):
        met.add((settings.mdp, settings.wind))
        return Helicopter(settings, seed)

    spy.task_spec = Helicopter.task_spec
    monkeypatch.setattr(pretrain_neuro, "Helicopter", spy)
    first, second = (pretrain_neuro.pretrain(steps=400, generations=150) for _ in range(2))
    assert first.to_json() == second.to_json()
    assert met == {(f"train{number}", None) for number in range(10)}
    assert first.tilt_limit == pytest.approx(np.sin(np.radians(15)), abs=1e-3)
    outcome = prove(Neuro(pretrained=Pretrained.from_json(first.to_json())), helicopter(), EPISODE)
    assert outcome.episodes.total_reward > -1000


def test_weights_of_another_version_are_refused():
    values = json.loads(Pretrained.shipped().to_json()) | {"format_version": 2}
    with pytest.raises(PolyglueError, match="format version 2"):
        Pretrained.from_json(json.dumps(values))
