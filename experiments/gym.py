"""Importing this registers every bundled MDP with Gymnasium, which can do the import itself:

gymnasium.make("polyglue.experiments.gym:polyglue/polyathlon-proving4-v0")
"""

import contextlib
from typing import Any

import numpy as np

from polyglue.experiments.registry import FAMILIES, bundled_class
from rlglue_bridge.compiled import CompiledEnvironment
from rlglue_bridge.errors import PolyglueError, missing_extra, unknown

try:
    import gymnasium
except ModuleNotFoundError:
    raise missing_extra("registering Gymnasium environments", "gym") from None

from polyglue.environments.gymnasium_envs import GymnasiumEnv

TIME_LIMITS = {"khepera": 1000}  # its run never ends by itself


class DrawnEnv(GymnasiumEnv):
    """Renders with the replay's scenes. They load late, since Matplotlib is slow to import."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, environment: CompiledEnvironment[Any, Any]) -> None:
        from polyglue.experiments.replay.catalogue import scene_for

        super().__init__(environment)
        self.render_mode = "rgb_array"
        self._scene = scene_for(environment, type(environment).__name__)

    def render(self) -> Any:
        from polyglue.experiments.replay.animation import still

        return still(self._scene, np.array([self._scene.pose(self.state)]))


def make(family: str, render_mode: str | None = None, **settings: object) -> GymnasiumEnv:
    """Further keywords of `gymnasium.make` are the environment's settings."""
    environment_type = bundled_class(family)
    environment = environment_type(environment_type.settings_type.parse(settings))
    if render_mode == "rgb_array":
        with contextlib.suppress(PolyglueError):  # a bandit; some libraries always ask for pictures
            return DrawnEnv(environment)
    elif render_mode is not None:
        raise unknown("render_mode", render_mode, ["rgb_array"])
    return GymnasiumEnv(environment)


vars(make)["metadata"] = DrawnEnv.metadata  # Gymnasium derives its other render modes from this


def _register() -> None:
    for name, family in FAMILIES.items():
        # One id serves all fresh tasks, since the keyword `mdp` can name any.
        fresh = {"fresh": "fresh1"} if name == "polyathlon" else {}
        for label, mdp in ({mdp: mdp for mdp in family.mdps} | fresh).items():
            gymnasium.register(
                f"polyglue/{name}-{label}-v0",
                f"{__name__}:make",
                max_episode_steps=TIME_LIMITS.get(name),
                kwargs={"family": name, "mdp": mdp},
            )


_register()
