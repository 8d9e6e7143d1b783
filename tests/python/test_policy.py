import signal
import threading
import zipfile

import gymnasium
import numpy as np
import pytest

import polyglue
from polyglue.experiments.config.saved_task import SavedTask, add_task
from polyglue.experiments.learning import training
from rlglue_bridge import Action, Agent, Observation
from tests.lab import until
from tests.python.tasks import Clock, Signpost

MAZE = "polyathlon/proving2"


def learn(task=MAZE, agent="sarsa", steps=2000, **options):
    return polyglue.learn(task, agent, steps, quiet=True, **options)


def learned(policy):
    fields = ((name, getattr(owner, key)) for name, owner, key in policy.agent.state.leaves())
    return {name: part.tobytes() for name, part in fields if isinstance(part, np.ndarray)}


def test_learn_gives_the_numbers_and_the_agent_of_run(project):
    tasks = [MAZE, "gym/CartPole-v1"]
    options = {"steps": 2000, "transport": "direct", "jobs": 1, "quiet": True}
    results = polyglue.run(tasks, "sarsa", seeds=3, save="saved", out="out", **options)
    cart = gymnasium.make("CartPole-v1")
    for task, place in ((MAZE, 0), ("CartPole-v1", 1), (cart, 1)):
        cell, policy = results.cells[place], learn(task, seed=3)
        assert (policy.result.curve, policy.result.report) == (cell.curve, cell.report)
        loaded = polyglue.load_policy(f"saved/{cell.stem}.npz")
        assert learned(loaded) == learned(policy)
        assert loaded.evaluate(1) == policy.evaluate(1)
    policy.save("cart.npz")
    again = polyglue.run(tasks[1], "sarsa", load="cart.npz", frozen=True, out="again", **options)
    assert not again.failed


def test_nested_spaces_through_a_file(tmp_path):
    learn(Signpost(), "dqn", 3000).save(tmp_path / "sign.npz")
    policy, env = polyglue.load_policy(tmp_path / "sign.npz"), Signpost()
    for seed in range(6):
        seen, _ = env.reset(seed=seed)
        assert env.step(action := policy(seen))[1] == 1
        best = policy.action_values(seen).argmax()
        assert policy.agent.state.actions[best].tolist() == np.hstack([*action.values()]).tolist()
    batch = {"sign": np.array([6, 5]), "rest": (np.zeros((2, 1, 1)), np.ones((2, 1)))}
    assert [action["turn"] for action in policy.predict(batch)[0]] == [0, -1]
    assert policy.predict(seen)[0]["turn"] == action["turn"]
    with pytest.raises(polyglue.PolyglueError, match="give task="):
        policy.evaluate()
    assert policy.evaluate(4, task=Signpost) == 3


@pytest.mark.parametrize("agent", ["sarsa", "knn-td", "auto"])
def test_using_or_saving_a_policy_does_not_change_its_later_training(tmp_path, agent):
    untouched, used = learn(agent=agent), learn(agent=agent)
    first = used.result.curve
    for seen in np.random.default_rng(0).random((20, 6)):
        assert used(seen) in range(6)
    used.evaluate(1)
    used.save(tmp_path / "policy.npz")
    policies = untouched, used, polyglue.load_policy(tmp_path / "policy.npz")
    curves = [policy.learn(2000, quiet=True).result.curve for policy in policies]
    assert curves[0] == curves[1] == curves[2] != first
    assert learned(policies[0]) == learned(policies[1]) == learned(policies[2])
    assert [policy.steps for policy in policies] == [4000] * 3


class Changes(Agent):
    """Says whether the observation has changed in this episode, and counts its inits."""

    inits = 0

    def agent_init(self, task_spec):
        self.inits += 1

    def agent_message(self, message):
        return "ok"

    def agent_start(self, observation):
        self.first = observation.intArray[0]
        return Action([0])

    def agent_step(self, reward, observation):
        return Action([int(observation.intArray[0] != self.first)])


def test_each_row_of_a_batch_follows_its_own_episode():
    policy = learn(Clock(), Changes, 10).learn(10, quiet=True)
    assert policy.agent.inits == 1
    assert [policy(1), policy(2), policy.reset(), policy(2), policy(3)] == [0, 1, None, 0, 1]
    assert policy(Observation([2])).intArray == [0]
    rounds = ([1, 2], [1, 1]), ([1, 3], [0, 0]), ([4, 4], [0, 1]), ([1, 2], None)
    actions = [policy.predict(np.array(seen), None, new)[0].tolist() for seen, new in rounds]
    assert actions == [[0, 0], [0, 1], [1, 0], [0, 0]]


def test_ctrl_c_stops_the_compiled_loop_and_keeps_what_was_learned(monkeypatch):
    policy, play = learn("helicopter/train0", "hover-baseline", 10), training.prove

    def prove(*arguments, activity, **options):
        press = threading.Thread(target=lambda: until(lambda: activity.steps) and interrupt())
        press.start()
        return play(*arguments, activity=activity, **options)

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(training, "prove", prove)
    with pytest.raises(KeyboardInterrupt):
        policy.learn(2e9)
    assert 10 < policy.steps < 1e9
    assert policy(np.zeros(12)).shape == (4,)


def test_bundled_tasks_need_no_gymnasium(lab):
    code = f"""import sys; sys.modules["gymnasium"] = None
import polyglue
polyglue.learn({MAZE!r}, "sarsa", 100).save("p.npz")
print(polyglue.load_policy("p.npz").learn(100))"""
    assert f"sarsa on {MAZE}, 200 steps" in lab.python("-c", code).succeeds().out


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: learn("polyathlon-proving"), "13 MDPs"),
        (lambda: learn("CartPol-v1"), "unknown Gymnasium task"),
        (lambda: learn(gymnasium.make_vec("CartPole-v1", 2)), "single gymnasium.Env"),
        (lambda: learn(7), "must be a name"),
        (lambda: learn(agent="sarsah"), "did you mean"),
        (lambda: learn(agent=lambda env, steps, seed: 0), "own loop"),
        (lambda: learn("Pendulum-v1"), "sarsa cannot handle"),
        (lambda: learn(steps=0), "steps must"),
        (lambda: learn(seed=-1), "seed must"),
        (lambda: learn(settings={"epsilo": 1}), "did you mean"),
        (lambda: learn(steps=9)([0.5]), "declares 0 and 6"),
        (lambda: learn(steps=9)("left"), "not an observation"),
        (lambda: learn(agent="dqn", steps=9).action_values([0.5]), "6 finite numbers"),
        (lambda: learn(steps=9).learn(task="CartPole-v1"), "was trained on"),
        (lambda: learn(agent="random", steps=9).action_values([0] * 6), "no action values"),
        (lambda: learn(steps=9).save("task.py"), "left alone"),
        (lambda: polyglue.load_policy("task.py"), "not a saved agent"),
        (lambda: polyglue.load_policy("none.npz"), "does not exist"),
    ],
)
def test_bad_input_gets_one_line(project, attempt, words):
    with pytest.raises(polyglue.PolyglueError, match=words):
        attempt()


def test_a_file_cannot_name_code_to_run(project):
    learn(steps=9).agent.save("bare.npz")
    assert "polyglue-task.json" not in zipfile.ZipFile("bare.npz").namelist()
    assert polyglue.load_policy("bare.npz")([0.5] * 6) in range(6)
    add_task(project / "bare.npz", SavedTask("task.py:Pay"))
    with pytest.raises(polyglue.PolyglueError, match="give task="):
        polyglue.load_policy("bare.npz").evaluate()
