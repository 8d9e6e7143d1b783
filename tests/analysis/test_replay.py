"""Replays: what is filmed, what is drawn, and which files are written."""

from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageSequence

from polyglue.agents.uniform import RandomAgent
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.experiments import compiled_loop
from polyglue.experiments.protocol import prove
from polyglue.experiments.registry import bundled_class
from polyglue.experiments.replay import animation, replay
from polyglue.experiments.replay.animation import Film, poses_at
from polyglue.experiments.replay.catalogue import scene_for
from polyglue.experiments.replay.filming import film_learning
from rlglue_bridge import Action, Agent, PolyglueError
from tests.entrants import Steady


def environment(name):
    family, mdp = name.split("/")
    environment_type = bundled_class(family)
    return environment_type(environment_type.settings_type(mdp=mdp))


@pytest.fixture(autouse=True)
def _few_frames(monkeypatch):
    monkeypatch.setattr(animation, "MOST_FRAMES", 6)


class SlowLearner(Agent):
    """Coasts in proving6 for 2,000 steps, then pushes the way that the car moves."""

    def agent_init(self, task_spec):
        self.steps = 0

    def agent_start(self, observation):
        return Action([1])

    def agent_step(self, reward, observation):
        self.steps += 1
        return Action([1 if self.steps < 2000 else 2 * int(observation.doubleArray[1] >= 0.5)])

    def agent_cleanup(self):
        del self.steps


def test_a_python_agent_is_filmed_before_and_after_it_learns():
    agent, scene = SlowLearner(), scene_for(environment("polyathlon/proving6"), "")
    early, late, _ = film_learning(agent, scene, 3000, 0, "")
    assert (early.finished, early.steps, early.returns[-1]) == (False, 1000, -1000)
    assert late.finished and late.poses[-1][0] >= 0.5 and late.returns[-1] == 1 - late.steps
    assert not hasattr(agent, "steps")


def test_an_agent_needs_only_the_two_required_methods():
    scene = scene_for(environment("polyathlon/proving6"), "")
    assert film_learning(Steady(), scene, 50, 0, "", episode_limit=8)[1].steps == 7


def test_a_bundled_agent_gets_text_where_classic_programs_get_bytes(monkeypatch):
    monkeypatch.setenv("RLGLUE_STRINGS", "bytes")
    scene = scene_for(environment("polyathlon/proving6"), "")
    assert film_learning(RandomAgent(), scene, 50, 0, "", episode_limit=8)[1].steps == 7


def test_the_learning_is_the_compiled_run_of_the_same_seed(monkeypatch):
    name, loop = "polyathlon/proving2", Mock(wraps=compiled_loop.spend_compiled)
    monkeypatch.setattr(compiled_loop, "spend_compiled", loop)
    scene = scene_for(environment(name), name)
    early, _, curve = film_learning(RandomAgent(), scene, 5000, 4, name)
    run = prove(RandomAgent(), environment(name), 5000, 4, name)
    assert curve == run.curve.tolist()
    assert (early.steps, early.returns[-1]) == (run.episodes.lengths[0], run.episodes.returns[0])
    assert loop.call_count == 2


def test_an_episode_limit_holds_in_the_films_and_between_them():
    name = "polyathlon/proving4"
    scene = scene_for(environment(name), name)
    early, late, curve = film_learning(RandomAgent(), scene, 1000, 0, name, episode_limit=10)
    assert (early.steps, late.steps, sum(curve)) == (9, 9, -900)


@pytest.mark.parametrize(
    "name",
    [f"polyathlon/proving{number}" for number in (1, 2, 3, 4)]
    + ["polyathlon/testing1", "polyathlon/fresh14", "helicopter/train0", "khepera/continuous"],
)
def test_both_panels_move(name, tmp_path):
    out = replay(RandomAgent(), environment(name), 500, 0, name, tmp_path / "a" / "b.gif", "$_$")
    with Image.open(out) as gif:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    changed = (frames[0] != frames[-1]).any(axis=2)[70:385]  # the panels, without their captions
    assert len(frames) == 7
    assert changed[:, :360].any() and changed[:, 360:].any()


@pytest.mark.parametrize("steps", [1, 2])
def test_the_smallest_budgets(steps, tmp_path):
    out = replay(RandomAgent(), Polyathlon(), steps, 0, "acrobot", tmp_path / "a.gif")
    assert out.read_bytes().startswith(b"GIF89a")


def test_an_angle_takes_the_short_way_round():
    film = Film([np.array([3.0, 0, 3.0, 0]), np.array([-3.0, 0, -3.0, 0])], [0, -1])
    halfway = poses_at(scene_for(Polyathlon(), ""), film, np.array([0.5]))
    assert halfway[0] == pytest.approx([np.pi, 0, 0, 0])


def test_a_file_is_replaced_only_on_request(tmp_path):
    out = tmp_path / "mine.gif"
    out.write_text("precious")
    with pytest.raises(PolyglueError, match="already exists"):
        replay(RandomAgent(), Polyathlon(), 10, 0, "", out)
    assert out.read_text() == "precious"
    replay(RandomAgent(), Polyathlon(), 10, 0, "", out, overwrite=True)
    assert out.read_bytes().startswith(b"GIF89a")


@pytest.mark.parametrize(
    ("task", "file", "message"),
    [
        (Polyathlon(PolyathlonSettings("proving13")), "a.gif", "task is a bandit"),
        (object(), "a.gif", "only the bundled environments"),
        (Polyathlon(), "a.mp4", r"ends in \.gif"),
    ],
)
def test_refusals(task, file, message, tmp_path):
    with pytest.raises(PolyglueError, match=message):
        replay(RandomAgent(), task, 10, 0, "task", tmp_path / file)
    assert not list(tmp_path.iterdir())
