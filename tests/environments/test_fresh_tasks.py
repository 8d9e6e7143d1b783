"""Tasks generated from a number: what a number means, and that each task can be learned."""

import hashlib
from collections import Counter

import numpy as np
import pytest

from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.environments.polyathlon.dynamics import start, step
from polyglue.environments.polyathlon.environment import load_task
from polyglue.environments.polyathlon.recipes import observe
from polyglue.environments.polyathlon_tasks.catalogue import CATALOGUE
from polyglue.environments.polyathlon_tasks.codes import ANY, FEATURES
from polyglue.environments.polyathlon_tasks.competition import TASKS
from polyglue.environments.polyathlon_tasks.description import describe
from polyglue.environments.polyathlon_tasks.fresh import fresh_task, needed_features
from polyglue.environments.polyathlon_tasks.maps import MAPS
from polyglue.experiments.cli.listing import details
from polyglue.experiments.config.targets import find_mdps
from rlglue_bridge import PolyglueError

LAST = 2**63 - 1
FRESH = [fresh_task(number) for number in range(1, 201)]


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def test_released_numbers_keep_their_meaning():
    """These digests must never change. A new kind of task needs a new name."""
    numbers = [*range(1100), 10**12, LAST]
    assert digest([list(describe(fresh_task(number))) for number in numbers]) == "d3be06c0f5bfa30f"
    assert digest([(name, *world) for name, world in MAPS.items()]) == "04aba040155d6ba3"


def test_list_shows_what_a_number_stands_for():
    assert list(details("Polyathlon/fresh007"))[:-1] == [
        "polyathlon/fresh7",
        "  Dynamics   cat and mouse: map=hook, cat=planner",
        "  Rewards    -0.0095 a step, 0.9405 at home, -0.9595 when caught",
        "  Actions    -y, +y, -x, +y, +x, -y",
        "  Input 0    1 - CX^3",
        "  Input 1    u3 Y",
        "  Input 2    0.75 X^2 + 0.25 CY",
        "  Input 3    0.5 CX + 0.5 Y",
        "  Input 4    CY",
        "  Input 5    Y^3",
    ]


def test_the_tasks_are_varied():
    families = Counter(task.dynamics.family for task in FRESH)
    assert len(families) == 8 and min(families.values()) > 10
    assert len(set(FRESH)) == len(FRESH)
    contexts = [task.dynamics.context_matters for task in FRESH if task.dynamics.tents]
    assert set(contexts) == {False, True}
    assert 100 < sum(ANY in task.primitives for task in FRESH) < 190


def test_the_catalogue_has_no_dynamics_of_2009():
    catalogue = [dynamics for variants in CATALOGUE.values() for dynamics in variants]
    assert len(set(catalogue)) == len(catalogue) == 54
    assert not set(catalogue) & {task.dynamics for task in TASKS.values()}


def test_every_primitive_has_an_action():
    for task in FRESH:
        assert set(task.primitives[:6]) - {ANY} == set(range(task.dynamics.primitive_count))


def test_the_inputs_tell_states_apart():
    """Mirror images, which a fold would confuse, and other changes all show in noiseless inputs."""
    rng = np.random.default_rng(0)
    for task in FRESH:
        state, needed = load_task(task, rng), needed_features(task.dynamics)
        # Leave out the inputs that hold noise, or anything else that the agent need not know.
        allowed = {FEATURES + index for index in needed}
        clean = [
            all(signal in allowed for _, factors in formula.terms for signal, _ in factors)
            for formula in task.inputs
        ]

        def seen(features, state=state, needed=needed, clean=clean):
            state.signals[[FEATURES + index for index in needed]] = features
            observe(state.recipe, state.signals, inputs := np.zeros(6))
            return inputs[clean]

        here = rng.uniform(0.1, 0.4, len(needed))
        slopes = [seen(here + 1e-6 * axis) - seen(here) for axis in np.eye(len(needed))]
        assert not needed or np.linalg.matrix_rank(slopes, tol=1e-10) == len(needed)
        for mirrored in range(1, 2 ** len(needed)):
            flips = [mirrored >> axis & 1 for axis in range(len(needed))]
            assert abs(seen(np.where(flips, 1 - here, here)) - seen(here)).max() > 1e-3


@pytest.mark.kernels
def test_inputs_and_rewards_keep_to_the_task_spec():
    rng, inputs, rewards = np.random.default_rng(0), np.zeros((500, 6)), np.zeros(500)
    for task in FRESH:
        state, terminal = load_task(task, rng), True
        for index, action in enumerate(rng.integers(6, size=(500, 1)).astype(float)):
            if terminal:
                start(state, inputs[index])
            rewards[index], terminal = step(state, action, inputs[index])
        assert inputs.min() >= 0 and inputs.max() <= 1 and abs(rewards).max() <= 1


def test_the_task_spec_gives_nothing_away():
    hidden = Polyathlon(PolyathlonSettings(f"fresh{LAST}"))
    assert hidden.env_init() == Polyathlon().env_init()


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("polyathlon/fresh8-11", [8, 9, 10, 11]),
        ("POLYATHLON/Fresh08-fresh9", [8, 9]),
        (f"polyathlon/fresh{LAST - 1}-{LAST}", [LAST - 1, LAST]),
    ],
)
def test_ranges(name, numbers):
    assert [(mdp.name, mdp.settings, mdp.steps) for mdp in find_mdps([name])] == [
        (f"polyathlon/fresh{number}", {"mdp": f"fresh{number}"}, 200_000) for number in numbers
    ]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (LAST + 1, r"at most 2\^63 - 1"),
        pytest.param("9" * 5000, r"at most 2\^63 - 1", id="huge"),
        ("9-3", "runs backwards"),
        (f"1-{LAST}", "limit of 10,000"),
        ("", "needs a whole number"),
        ("-3", "needs a whole number"),
        ("1.5", "needs a whole number"),
    ],
)
def test_bad_numbers_name_the_cause(ending, message):
    with pytest.raises(PolyglueError, match=message):
        find_mdps([f"polyathlon/fresh{ending}"])
