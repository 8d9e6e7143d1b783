"""The agents whose numbers do not move, against runs and saved agents of release 0.1.0.

The runs are short and their dynamics stable, so a processor's last digits do not change an action.
"""

import json
import pkgutil

import numpy as np
import pytest

from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import AGENTS, FAMILIES
from rlglue_bridge.glue import Glue
from tests.lab import DATA

pytestmark = pytest.mark.kernels
FOLDER = DATA / "saved_agents"
RUNS = json.loads((FOLDER / "runs.json").read_text())
EACH = pytest.mark.parametrize("name", RUNS)


def made(target, settings):
    kind = pkgutil.resolve_name(target)
    return kind(kind.settings_type.parse(settings), seed=1)


def pair(name, mdp):
    family, mdp = mdp.split("/")
    agent = made(AGENTS[name].target, RUNS[name]["settings"])
    return agent, made(FAMILIES[family].target, {"mdp": mdp})


@EACH
def test_a_run_has_the_same_total(name):
    for mdp, total in RUNS[name]["totals"].items():
        outcome = prove(*pair(name, mdp), RUNS[name]["steps"], 0, mdp)
        assert outcome.episodes.total_reward == pytest.approx(total, rel=1e-9), mdp


@EACH
def test_a_saved_agent_loads_whole_and_goes_on_the_same(name):
    agent, environment = pair(name, next(iter(RUNS[name]["totals"])))
    agent.seed = None
    agent.load(FOLDER / f"{name}.npz")
    glue = Glue(agent, environment)
    glue.RL_init()
    added = [word[1:] for word in agent.renamed_fields.split() if word.startswith(":")]
    fields = [getattr(owner, name) for _, owner, name in agent.state.leaves() if name not in added]
    with np.load(FOLDER / f"{name}.npz") as saved:
        scalars = json.loads(saved["polyglue-agent.json"])["values"]
        arrays = [saved[key].tobytes() for key in saved if key != "polyglue-agent.json"]
    assert [field.tobytes() for field in fields if isinstance(field, np.ndarray)] == arrays
    assert scalars.pop("rng") == agent.state.rng.bit_generator.state
    assert [field for field in fields if isinstance(field, int | float)] == list(scalars.values())
    returns = []
    for _ in range(3):
        glue.RL_episode(1100)
        returns.append(glue.RL_return())
    assert returns == pytest.approx(RUNS[name]["returns_after_loading"], rel=1e-9)
