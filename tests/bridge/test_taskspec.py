import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rlglue.utils.TaskSpecVRLGLUE3 import TaskSpecParser

from rlglue_bridge import Range, Space, TaskSpec, parse_task_spec
from rlglue_bridge.errors import TaskSpecError
from rlglue_bridge.taskspec_parser import CustomTaskSpec
from tests.lab import DATA

HEAD = "VERSION RL-Glue-3.0 PROBLEMTYPE episodic DISCOUNTFACTOR .9 OBSERVATIONS "
TAIL = " ACTIONS INTS (0 1) REWARDS (-1 1) EXTRA"
WORDS = {None: "UNSPEC", -math.inf: "NEGINF", math.inf: "POSINF"}


def listed(spec):
    def bounds(part):
        return [WORDS.get(bound, bound) for bound in (part.low, part.high)]

    def space(one):
        ranges = {k: [[r.count, *bounds(r)] for r in getattr(one, k)] for k in ("ints", "doubles")}
        return ranges | {"chars": one.chars}

    spaces = {"observations": space(spec.observations), "actions": space(spec.actions)}
    return vars(spec) | spaces | {"rewards": bounds(spec.rewards)}


def test_real_task_specs_get_their_listed_parse():
    for case in json.loads((DATA / "rlglue" / "task-specs.json").read_text()):
        if case["kind"] in ("standard", "legacy"):
            assert listed(parse_task_spec(case["text"])) == case["parse"]
            continue
        with pytest.raises(TaskSpecError) as refusal:
            parse_task_spec(case["text"])
        is_custom = isinstance(refusal.value, CustomTaskSpec)
        assert case["parse"] == ({"version": refusal.value.version} if is_custom else None)


def test_loose_spacing_and_keywords_inside_extra():
    spec = parse_task_spec(
        f"\n {HEAD}INTS( 2 -5\tPOSINF )(7 7)DOUBLES (1.0E-5 2.) CHARCOUNT 3\r\n"
        "ACTIONS REWARDS (1 UNSPEC 0) EXTRA  ACTIONS (a  b)\nc "
    )
    assert spec.observations == Space((Range(-5, math.inf, 2), Range(7, 7)), (Range(1e-5, 2),), 3)
    assert (spec.actions, spec.rewards, spec.discount) == (Space(), Range(None, 0), 0.9)
    assert spec.extra == "ACTIONS (a  b)\nc"


def test_the_old_form_puts_ints_first():
    spec = parse_task_spec("2:c:2_[f,i]_[-1.5,inf]_[0,9]:1_[i]_[0,2]:[,0]")
    assert spec.observations == Space((Range(0, 9),), (Range(-1.5, math.inf),))
    assert (spec.problem_type, spec.rewards) == ("continuing", Range(None, 0))


def test_the_writer_suits_the_c_parser():
    ranges = (Range(-math.inf, math.inf, 2), Range(1e-7, 1, 3))
    text = str(TaskSpec(Space(doubles=ranges), Space(ints=(Range(0, 1),))))
    assert "DOUBLES (NEGINF POSINF) (NEGINF POSINF) (3 0.0000001 1.0) ACTIONS INTS (0 1) " in text


@pytest.mark.parametrize(
    ("observations", "cause"),
    [
        ("INTS (999999999999 0 1)", "the limit is"),
        ("INTS (3000000 0 1) (3000000 0 1)", "the limit is"),
        ("INTS (0.5 1)", "an integer bound"),
        ("DOUBLES (2 1)", "backwards"),
        ("DOUBLES (nan 1)", "a bound"),
        ("DOUBLES (__import__ 1)", "a bound"),
        ("DOUBLES (-1 0 1)", "a count"),
        ("DOUBLES (1 2 3 4)", "where ) should be"),
    ],
)
def test_faults_are_named(observations, cause):
    with pytest.raises(TaskSpecError) as refusal:
        parse_task_spec(HEAD + observations + TAIL)
    assert cause in str(refusal.value)
    classic = TaskSpecParser(HEAD + observations + TAIL)
    classic.getIntObservations(), classic.getDoubleObservations()
    assert (classic.getIntActions(), classic.getRewardRange()) == ([[0, 1]], [[-1, 1]])


@pytest.mark.parametrize(
    ("ending", "extra"),
    [("EXTRAS", ""), ("EXTRAS by me", "by me"), ("EXTRA: EXTRAS", "EXTRAS"), ("", "")],
)
def test_other_spellings_of_extra(ending, extra):
    text = f"{HEAD}INTS (0 5){TAIL.removesuffix('EXTRA')}{ending}"
    assert (parse_task_spec(text).extra, parse_task_spec(text).rewards) == (extra, Range(-1, 1))
    assert TaskSpecParser(text).getExtra() == extra


@pytest.mark.parametrize(
    ("rewards", "ours", "classic"),
    [
        ("(0 -1)", Range(), [[0, -1]]),
        ("(-inf 0)", Range(-math.inf, 0), [["NEGINF", 0]]),
        ("(0 Infinity)", Range(0, math.inf), [[0, "POSINF"]]),
        ("(None 1)", Range(), ""),
        ("(-1, 1", Range(), ""),
        ("", Range(), []),
    ],
)
def test_an_odd_reward_range_spoils_nothing_else(rewards, ours, classic):
    text = f"{HEAD}DOUBLES (-inf inf) ACTIONS INTS (0 1) REWARDS {rewards} EXTRA x"
    spec, parser = parse_task_spec(text), TaskSpecParser(text)
    assert (spec.rewards, spec.actions.size, spec.extra) == (ours, 1, "x")
    assert parser.valid and (parser.getRewardRange(), parser.valid) == (classic, classic != "")
    assert parser.getDoubleObservations() == [["NEGINF", "POSINF"]]
    assert (parser.getIntActions(), parser.getDiscountFactor()) == ([[0, 1]], 0.9)


def ranges(numbers):
    def build(pair, special, count):
        low, high = sorted(pair)
        return Range(
            *[(low, high), (None, high), (-math.inf, math.inf), (low, None)][special], count
        )

    one = st.builds(build, st.tuples(numbers, numbers), st.integers(0, 3), st.integers(1, 4))
    return st.lists(one, max_size=3).map(tuple)


spaces = st.builds(
    Space,
    ranges(st.integers(-(2**31), 2**31 - 1)),
    ranges(st.floats(allow_nan=False, allow_infinity=False)),
    st.integers(0, 9),
)
specs = st.builds(
    TaskSpec, spaces, spaces, discount=st.floats(0, 1), extra=st.text().map(str.strip)
)


def expanded(parts):
    return [[WORDS.get(b, b) for b in (r.low, r.high)] for r in parts for _ in range(r.count)]


@given(specs)
def test_both_parsers_read_what_was_written(spec):
    again, classic = parse_task_spec(str(spec)), TaskSpecParser(str(spec))
    assert (again.discount, again.extra) == (spec.discount, spec.extra)
    assert again.actions.chars == classic.getCharCountActions() == spec.actions.chars
    assert expanded(again.actions.ints) == classic.getIntActions() == expanded(spec.actions.ints)
    doubles = expanded(spec.observations.doubles)
    assert expanded(again.observations.doubles) == classic.getDoubleObservations() == doubles


@given(specs, st.integers(0, 300), st.integers(0, 300), st.text("() .-e9:_[,]INTS\0", max_size=5))
def test_garbled_text_is_refused_or_read_by_both_alike(spec, start, length, noise):
    text = str(spec)[:start] + noise + str(spec)[start + length :]
    parsed = None
    with contextlib.suppress(TaskSpecError):
        parsed = parse_task_spec(text)
    classic = TaskSpecParser(text).getIntActions()
    assert not parsed or classic == expanded(parsed.actions.ints)
