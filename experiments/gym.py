"""Importing this registers every bundled MDP with Gymnasium, which can do the import itself:

gymnasium.make("experiments.gym:polyglue/polyathlon-proving4-v0")
"""

import pkgutil

from experiments.registry import FAMILIES
from rlglue_bridge.errors import missing_extra

try:
    import gymnasium
except ModuleNotFoundError:
    raise missing_extra("registering Gymnasium environments", "gym") from None

from environments.gymnasium_envs import GymnasiumEnv

TIME_LIMITS = {"khepera": 1000}  # its run never ends by itself


def make(family: str, render_mode: None = None, **settings: object) -> GymnasiumEnv:
    """Further keywords of `gymnasium.make` are the environment's settings."""
    environment_type = pkgutil.resolve_name(FAMILIES[family].target)
    return GymnasiumEnv(environment_type(environment_type.settings_type.parse(settings)))


def _register() -> None:
    for name, family in FAMILIES.items():
        for mdp in family.mdps:
            gymnasium.register(
                f"polyglue/{name}-{mdp}-v0",
                f"{__name__}:make",
                max_episode_steps=TIME_LIMITS.get(name),
                kwargs={"family": name, "mdp": mdp},
            )


_register()
