"""The Khepera against plain geometry, its settings, the ignored-action flag and the rule."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from polyglue.agents.khepera_rule import KheperaRule, RuleSettings
from polyglue.environments.khepera import Khepera, KheperaSettings
from polyglue.environments.khepera.arena import ARENAS, ROBOT_RADIUS
from polyglue.environments.polyathlon import Polyathlon
from rlglue_bridge import parse_task_spec
from rlglue_bridge.errors import PolyglueError, TaskSpecError, UnsuitableTask
from rlglue_bridge.extra import declare_ignored_flag, ignored_flag
from rlglue_bridge.taskspec import Range, Space, TaskSpec
from rlglue_bridge.values import Value

QUIET = {"wheel_noise": 0, "sensor_noise": 0}
EMPTY = {"blocks": [], "heading": 0, **QUIET}
LEFT_SENSORS = [(27, 7.5, 0), (21, 18.5, 45), (12, 24.5, 85)]


def started(**settings):
    khepera = Khepera(KheperaSettings.parse(settings), seed=0)
    khepera.env_init()
    return khepera, khepera.env_start()


def fixed(action):
    return Value([action], [], [])


def motors(left, right):
    return Value([], [left, right], [])


def pose(khepera):
    return khepera.state.x, khepera.state.y, khepera.state.heading


def plain_readings(arena, x, y, degrees):
    """Each ray against each edge, with points as complex numbers."""
    edges = []
    for left, bottom, right, top in [(0, 0, arena.width, arena.height), *arena.blocks]:
        corners = [left + 1j * bottom, right + 1j * bottom, right + 1j * top, left + 1j * top]
        edges += zip(corners, np.roll(corners, 1), strict=True)

    def towards(angle):
        return np.exp(1j * math.radians(degrees + angle))

    def cross(a, b):
        return (a.conjugate() * b).imag

    readings = []
    for ahead, aside, aim in LEFT_SENSORS:
        for side in (1, -1):
            origin = x + 1j * y + (ahead + 1j * side * aside) * towards(0) - 2 * towards(side * aim)
            hits = [math.inf]
            for ray in (towards(side * aim + fan) for fan in (-30, -15, 0, 15, 30)):
                for a, b in edges:
                    if abs(slant := cross(ray, b - a)) > 1e-9:
                        length, along = cross(a - origin, b - a), cross(a - origin, ray)
                        if length / slant >= 0 and 0 <= along / slant <= 1:
                            hits.append(length / slant)
            readings.append(np.clip(1 - (min(hits) - 2) / 50, 0, 1))
    return readings


def test_readings_before_a_wall_by_hand():
    _, seen = started(**EMPTY, start=[553, 300])
    # The front sensors are 20 mm from the wall. A diagonal one's best ray runs 15° off the normal.
    diagonal = 1 - ((26 + math.sqrt(2)) / math.cos(math.radians(15)) - 2) / 50
    assert list(seen.doubleArray) == pytest.approx([0.6, 0.6, diagonal, diagonal, 0, 0])
    assert list(seen.intArray) == [0]


def test_odd_sensors_are_on_the_left():
    _, seen = started(**EMPTY, start=[300, 560])
    assert seen.doubleArray[4] > seen.doubleArray[2] > 0
    assert not any(seen.doubleArray[1::2])


@pytest.mark.parametrize("name", ARENAS)
def test_readings_equal_plain_geometry_along_a_random_walk(name):
    khepera, _ = started(arena=name, **QUIET)
    near = 0
    for action in np.random.default_rng(1).integers(3, size=150):
        outcome = khepera.env_step(fixed(action))
        reward, seen = outcome.r, outcome.o
        x, y, heading = pose(khepera)
        expected = plain_readings(ARENAS[name], x, y, math.degrees(heading))
        assert list(seen.doubleArray) == pytest.approx(expected, abs=1e-9)
        clear = max(expected) <= 0.2
        penalty = np.dot(expected, [1, 1, 1 / 2, 1 / 2, 1 / 4, 1 / 4])
        assert (reward, seen.intArray[0]) == pytest.approx((1 if clear else -penalty, int(clear)))
        assert not outcome.terminal
        near += not clear
    assert near > 50


def test_the_reflex_overrides_the_action_until_the_way_is_not_clear():
    khepera, seen = started(**EMPTY)
    steps = 0
    while seen.intArray[0]:
        seen = khepera.env_step(fixed(0)).o
        steps += 1
    # The front sensors, at 327 + 16 n, must come within 40 mm of 600.
    assert steps == 15
    assert pose(khepera) == (540, 300, 0)
    assert khepera.report() == {"distance": 240, "collisions": 0}
    khepera.env_step(fixed(0))
    assert pose(khepera) == pytest.approx((540, 300, 32 / 52))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (0.5, 0.5, (540, 300, 0)),
        (0, 0, (524, 300, 0)),
        (1, 0, (540, 300, math.tau - 32 / 52)),
        # A pivot about the left wheel, 26 mm from the centre.
        (0.5, 1, (540 + 26 * math.sin(16 / 52), 326 - 26 * math.cos(16 / 52), 16 / 52)),
    ],
)
def test_differential_drive(left, right, expected):
    khepera, _ = started(**EMPTY, mdp="continuous", start=[540, 300])
    khepera.env_step(motors(left, right))
    assert pose(khepera) == pytest.approx(expected)


def test_a_blocked_move_turns_but_goes_nowhere():
    khepera, _ = started(**EMPTY, mdp="continuous", start=[570, 300])
    khepera.env_step(motors(0.5, 1))
    assert pose(khepera) == pytest.approx((570, 300, 16 / 52))
    assert khepera.report() == {"distance": 0, "collisions": 1}


def test_noise_has_the_stated_size():
    khepera, _ = started(blocks=[], heading=0, start=[553, 300])
    fronts, turns = [], []
    for _ in range(2000):
        fronts.append(khepera.env_start().doubleArray[0])
        khepera.env_step(fixed(0))
        turns.append(khepera.state.heading * 52 / 32)
    assert (np.mean(fronts), np.std(fronts)) == pytest.approx((0.6, 0.05), abs=0.004)
    assert 0.9 <= min(turns) and max(turns) <= 1.1
    assert np.std(turns) == pytest.approx(0.1 / math.sqrt(6), rel=0.06)


@given(
    st.tuples(*[st.floats(0, 250)] * 2, *[st.floats(0.01, 200)] * 2),
    st.lists(st.tuples(st.floats(), st.floats()), min_size=30, max_size=30),
)
def test_no_action_puts_the_robot_inside_anything(block, actions):
    left, bottom, right, top = block[0], block[1], block[0] + block[2], block[1] + block[3]

    def room(x, y):
        gap = math.hypot(x - np.clip(x, left, right), y - np.clip(y, bottom, top))
        return min(gap, x, y, 300 - x, 300 - y)

    assume(room(150, 150) > ROBOT_RADIUS)
    khepera, _ = started(mdp="continuous", size=300, blocks=[[left, bottom, right, top]])
    for action in actions:
        khepera.env_step(motors(*action))
        assert room(*pose(khepera)[:2]) >= ROBOT_RADIUS - 1e-9


def test_size_stretches_the_layout_and_moves_the_start():
    khepera, _ = started(size=[1200, 900])
    assert khepera.arena.blocks[0] == pytest.approx((240, 180, 400, 300))
    assert pose(khepera)[:2] == (600, 450)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": [150, 150]}, r"start \[150, 150\]: that is inside block \[120, 120, 200, 200\]"),
        ({"start": [220, 150]}, "too close to block"),
        ({"start": [10, 300]}, "inside the 600 by 600 mm arena"),
        ({"blocks": [[280, 280, 320, 320]]}, r"start \[300, 300\]: that is inside block"),
        ({"blocks": [[100, 100, 50, 50]]}, r"must be \[left, bottom, right, top\]"),
        ({"blocks": [[700, 100, 750, 150]]}, "lies outside"),
        ({"blocks": [[1, 2, 3]]}, "needs 4 values"),
        ({"blocks": [[1, 1, 2, 2]] * 1001}, "at most 1,000 blocks"),
        ({"size": 0.6}, "size must be at least 55"),
        ({"size": [600, 600, 600]}, "size needs 1 or 2 values"),
        ({"mdp": "discreet"}, "did you mean 'discrete'"),
    ],
)
def test_bad_arenas_are_refused(settings, message):
    with pytest.raises(PolyglueError, match=message):
        KheperaSettings.parse(settings)


def spec_with(extra):
    return TaskSpec(Space(ints=(Range(0, 1, 3),)), Space(ints=(Range(0, 1),)), extra=extra)


def test_the_flag_is_read_back_from_the_text_of_a_task_spec():
    text = str(spec_with(f"Name:x {declare_ignored_flag(2)}; more"))
    assert ignored_flag(parse_task_spec(text)) == 2
    assert ignored_flag(parse_task_spec(Khepera().task_spec)) == 0
    assert ignored_flag(spec_with("NoActionIgnoredFlag:1")) is None


@pytest.mark.parametrize("index", ["3", "-1", "x", "", "1.5"])
def test_a_flag_that_is_no_int_of_the_observation_is_refused(index):
    with pytest.raises(TaskSpecError, match="one of the observation's 3 ints"):
        ignored_flag(spec_with(f"ActionIgnoredFlag:{index}"))


@pytest.mark.parametrize(("hold", "turns"), [(False, "RLLL"), (True, "RRRL")])
@pytest.mark.parametrize("mdp", ["discrete", "continuous"])
def test_the_rule(mdp, hold, turns):
    spins = {"discrete": {"L": [0], "R": [2]}, "continuous": {"L": [0, 1], "R": [1, 0]}}[mdp]
    on_left = Value([0], [0, 0.2, 0.3, 0, 0.3, 0], [])  # 0.15 + 0.075 against 0.2
    on_right = Value([0], [0, 0.25, 0.3, 0, 0.3, 0], [])
    level, clear = Value([0], [0.5] * 6, []), Value([1], [0.0] * 6, [])
    rule = KheperaRule(RuleSettings(hold))
    rule.agent_init(Khepera(KheperaSettings(mdp)).task_spec)
    actions = [rule.agent_start(on_left)]
    actions += [rule.agent_step(0.0, seen) for seen in (on_right, level, clear, on_right)]
    del actions[3]
    assert [[*a.intArray, *a.doubleArray] for a in actions] == [spins[turn] for turn in turns]


def test_the_rule_refuses_other_tasks():
    with pytest.raises(UnsuitableTask, match="Khepera"):
        KheperaRule().agent_init(Polyathlon.task_spec)
