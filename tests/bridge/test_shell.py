"""RL-Viz loading, both ways."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlglue_bridge.errors import PeerError, PolyglueError
from rlglue_bridge.rlviz.messages import ParameterHolder, parse_catalogue, parse_message
from rlglue_bridge.rlviz.shell import ShellDriver
from rlglue_bridge.wire.codec import read_string
from tests.bridge.test_conversations import recording
from tests.lab import ENTRANTS, Wire

BOTH = pytest.mark.parametrize("name", ["envshell-polyathlon", "envshell-trainer"])
POLYATHLON = "TrainingPolyathlon - Java"


def exchanges(name):
    frames = [frame for frame in recording(name) if frame[0] == "environment"][1:-1]
    return [
        (ask[2], ask[3], reply[3]) for ask, reply in zip(frames[::2], frames[1::2], strict=True)
    ]


@BOTH
def test_our_shell_answers_as_the_original_did(lab, name):
    server = lab.reserve_port()
    server.listen()
    shell = lab.polyglue("env", "--shell", "--seed", "0")
    with (wire := Wire(server.accept()[0])).socket:
        assert wire.receive() == (3, b"")
        for code, request, expected in exchanges(name):
            reply = wire.call(code, request)
            if b"CMD=1 " in request:
                ours, theirs = (parse_message(read_string(text)) for text in (reply, expected))
                assert ours[:4] == theirs[:4] and "=" not in ours.payload
                ours, theirs = parse_catalogue(ours.payload), parse_catalogue(theirs.payload)
                for entry, alias in (
                    (POLYATHLON, "whichDomain"),
                    ("GeneralizedHelicopter - Java", "pnum"),
                ):
                    assert ours[entry].name_of(alias) == theirs[entry].name_of(alias)
            elif code in (12, 13):  # all but the six random observations, and a bandit's random pay
                fixed = [
                    text[:4] + text[12:-48] if text[3] else text[:-48] for text in (reply, expected)
                ]
                assert (len(reply), fixed[0]) == (len(expected), fixed[1])
            else:
                assert reply == expected
        wire.send(35)
    shell.succeeds()


@BOTH
def test_our_driver_asks_as_the_original_did(name):
    pairs = [[read_string(text) for text in pair] for code, *pair in exchanges(name) if code == 19]
    recorded = {}
    for request, reply in pairs:
        if (message := parse_message(request)) and message.to == 1:
            recorded.setdefault(message.command, (message, reply))
    sent = []

    def original_shell(text):
        sent.append(parse_message(text))
        return recorded[sent[-1].command][1]

    theirs = ParameterHolder.parse(recorded[2][0].payload.partition(":")[2])
    driver = ShellDriver(original_shell)
    driver.load("trainingpolyathlon", {"whichDomain": theirs.get("whichDomain")})
    assert sent[0] == recorded[1][0] and sent[1][:4] == recorded[2][0][:4]
    entry, _, holder = sent[1].payload.partition(":")
    ours = ParameterHolder.parse(holder)
    # The Java trainer repeats aliases at each round trip, and we do not.
    assert (entry, ours.parameters, set(ours.aliases)) == (
        POLYATHLON,
        theirs.parameters,
        set(theirs.aliases),
    )
    with pytest.raises(PolyglueError, match="did you mean"):
        driver.load("TraningPolyathlon - Java", {})
    assert len(sent) == 2
    if 3 in recorded:
        driver.unload()
        assert sent[2] == recorded[3][0]


def test_our_driver_notices_the_echo_of_a_dead_shell():
    with pytest.raises(PeerError, match="has died"):
        ShellDriver(lambda request: request)


def test_our_experiment_loads_from_our_shell(lab):
    entry = ("--shell", POLYATHLON, "--set", "whichDomain=0,2", "--steps", "200", "--out", "out")
    programs = [
        lab.core(),
        lab.polyglue("env", "--shell"),
        lab.polyglue("agent", f"{ENTRANTS}:Steady"),
        lab.polyglue("experiment", *entry),
    ]
    for program in programs:
        program.succeeds()
    played = [(row["mdp"], row["episodes"]) for row in lab.rows()]
    assert played == [
        (f"{POLYATHLON}[whichDomain=0]", "199"),
        (f"{POLYATHLON}[whichDomain=2]", "0"),
    ]


def test_a_failed_load_leaves_nothing_loaded(lab):
    core, shell = lab.core(), lab.polyglue("env", "--shell")
    experiment, _ = lab.client(1), lab.client(2)
    for number, outcome in ((9, b"SUCCESS:"), (10, b"FAILURE:Param")):
        load = (
            b"TO=1 FROM=0 CMD=2 VALTYPE=0 VALS=GeneralizedHelicopter - Java:"
            b"PARAMHOLDER_1_ParameterSet [0,9]_0_%d_1_pnum_ParameterSet [0,9]_" % number
        )
        assert outcome in experiment.call(34, struct.pack(">i", len(load)) + load)
    experiment.send(20)
    shell.fails("no MDP loaded", "from 0 to 9")
    core.fails("the environment")


@given(st.text("ab:_ ", max_size=9).map(str.strip), st.integers(-99, 99), st.booleans())
def test_holders_round_trip(text, number, truth):
    holder = ParameterHolder.parse("PARAMHOLDER_3_s_3_x_n_0_0_b_2_false_1_count_n_")
    for alias, given_value in (("s", text), ("count", number), ("b", truth)):
        holder.set(alias, given_value)
    again = ParameterHolder.parse(str(holder))
    assert [again.get(name) for name in "snb"] == [text, number, truth]
    assert ":" not in str(holder) and "__" not in str(holder)
