"""Suite files and options, as people really write them."""

import pytest

from polyglue.experiments.cells import Mdp, Target
from polyglue.experiments.config.parsing import parse_count, parse_seeds
from polyglue.experiments.config.targets import find_agent, find_mdps
from polyglue.experiments.config.validation import validate_mdp
from polyglue.experiments.formatting import seeds_text
from rlglue_bridge import PolyglueError

WIND = [0.7, 0.2, 0.5, 0.7, 0.4, 0.8, 0.1, 0.6]
CLEAN = f'steps = 200_000\n\n[[mdp]]\nname = "Gusty"\nenv = "helicopter"\nwind = {WIND}\n'


def read(tmp_path, content):
    path = tmp_path / "suite.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    mdps = find_mdps([str(path)])
    for mdp in mdps:
        validate_mdp(mdp)
    return mdps


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("200_000", "2e5"),
        CLEAN.replace("200_000", '"200,000"'),
        CLEAN.replace("[[mdp]]", "[MDP]").replace("wind", "Wind").replace("steps", "STEPS"),
        CLEAN.replace('"helicopter"', '" Helicopter "'),
    ],
)
def test_variants_read_as_the_clean_file(tmp_path, text):
    assert read(tmp_path, text) == [Mdp("Gusty", Target("helicopter"), {"wind": WIND}, 200_000)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("steps", "stpes"), "did you mean 'steps'"),
        (CLEAN.replace("wind", "wnid"), "did you mean 'wind'"),
        (CLEAN + "episode_limt = 5", "did you mean 'episode_limit'"),
        (CLEAN.replace("helicopter", "helicoptr"), "did you mean 'helicopter'"),
        (CLEAN.replace("0.7, 0.2, ", ""), "needs 8 values"),
        (CLEAN.replace("0.2", "2"), "at most 1"),
        (CLEAN.replace("200_000", "1.5"), "whole number"),
        (CLEAN.replace("200_000", "200.000"), "200.000"),
        (CLEAN.replace("200_000", "200,000"), "line 1"),
        (CLEAN + CLEAN.partition("\n")[2], "two MDPs are named"),
        (CLEAN + "Wind = 3", "two ways"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("", "needs an"),
        pytest.param("a = " + "[" * 5000, "nest", id="deep"),
    ],
)
def test_faults_name_their_cause(tmp_path, content, cause):
    with pytest.raises(PolyglueError, match=cause):
        read(tmp_path, content)


def test_typed_options():
    assert {parse_count("n", text) for text in ("2e5", " 200_000", "200,000", "200 000")} == {
        200_000
    }
    assert seeds_text(parse_seeds("7, 0 - 2,1")) == "0-2,7"
    assert find_agent(" KNN_TD[ K = 3, wind=1,2] ").settings == {"K": "3", "wind": "1,2"}
    assert find_agent("ann=cmd:A=1 ./go [x=1]").target.text == "cmd:A=1 ./go [x=1]"
    assert find_mdps(["Polyathlon/Proving4 "]) == find_mdps(["polyathlon/proving4"])
    with pytest.raises(PolyglueError, match="more than"):
        parse_seeds("0-99999999999")
