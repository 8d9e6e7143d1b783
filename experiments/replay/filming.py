"""Runs an agent, and films its first episode and the one that follows its budget."""

from pathlib import Path
from typing import Any

from polyglue.experiments.protocol import prove
from polyglue.experiments.replay.animation import Film, animate
from polyglue.experiments.replay.catalogue import scene_for
from polyglue.experiments.replay.scene import Scene
from rlglue_bridge import Action, Agent, Environment, Observation, PolyglueError, Transition
from rlglue_bridge.adapters import StandIn, adopt_agent
from rlglue_bridge.files import atomic_write
from rlglue_bridge.glue import Glue
from rlglue_bridge.interfaces import EnvironmentWrapper


class _Camera(EnvironmentWrapper):
    """Passes each call on to the scene's environment, and films each episode."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene.environment)
        self._scene = scene
        self.films: list[Film] = []

    def env_start(self) -> Observation:
        observation = super().env_start()
        self.films.append(Film([self._scene.pose(self._scene.environment.state)], [0.0]))
        return observation

    def env_step(self, action: Action) -> Transition:
        transition = super().env_step(action)
        film = self.films[-1]
        film.poses.append(self._scene.pose(self._scene.environment.state))
        film.returns.append(film.returns[-1] + transition.r)
        film.finished = transition.terminal
        return transition


def film_learning(
    agent: Agent, scene: Scene, steps: int, seed: int, mdp: str, episode_limit: int = 0
) -> tuple[Film, Film, list[float]]:
    """The early film, the late one, and the learning curve between them.

    The opening is played twice from one seed, so that the budget itself is spent exactly as
    `polyglue run` spends it, and as fast.
    """
    agent, camera = adopt_agent(agent), _Camera(scene)
    filmed = min(scene.longest + 1, episode_limit or scene.longest + 1)
    prove(agent, camera, filmed, seed, mdp)
    learner: Any = StandIn(agent, {"agent_cleanup": lambda: None})  # it has an episode to go
    outcome = prove(learner, scene.environment, steps, seed, mdp, episode_limit=episode_limit)
    Glue(agent, camera).RL_episode(filmed)
    agent.agent_cleanup()
    return camera.films[0], camera.films[-1], outcome.curve.tolist()


def replay(
    agent: Agent,
    environment: Environment,
    steps: int,
    seed: int,
    mdp: str,
    out: str | Path,
    title: str = "",
    *,
    overwrite: bool = False,
    episode_limit: int = 0,
) -> Path:
    """Write a GIF of an agent's first episode beside the one after `steps` steps of learning."""
    scene, out = scene_for(environment, mdp), Path(out)
    _prepare(out, overwrite)  # before the learning, which may take long
    early, late, curve = film_learning(agent, scene, steps, seed, mdp, episode_limit)
    picture = animate(scene, early, late, curve, steps, title or mdp)
    _prepare(out, overwrite)
    with atomic_write(out) as file:
        file.write(picture)
    return out


def _prepare(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".gif" or out.is_dir():
        raise PolyglueError(f"a replay is written to a file that ends in .gif, not to {out}")
    if out.exists() and not overwrite:
        raise PolyglueError(f"{out} already exists; remove it or choose another name")
    out.parent.mkdir(parents=True, exist_ok=True)
