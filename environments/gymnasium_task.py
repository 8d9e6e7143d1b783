"""`gym/ID`: a Gymnasium task as an RL-Glue environment. Importing this needs no Gymnasium."""

import functools
import importlib.util
import json
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rlglue_bridge import Action, Environment, Observation, TaskSpec, Transition
from rlglue_bridge.errors import IllegalObservation, PolyglueError, missing_extra, unknown
from rlglue_bridge.extra import EPISODE_RETURN
from rlglue_bridge.interfaces import CutOff, following_seed, seed_in
from rlglue_bridge.settings import Settings, setting

_NUMBER = (float, int)


@dataclass(frozen=True)
class GymnasiumSettings(Settings):
    """Which task `gymnasium.make` is asked for."""

    id: str = setting("CartPole-v1", "a registered id, or module:ID to import its module first")
    options: str = setting("{}", "keyword arguments of gymnasium.make, as JSON or a TOML table")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.keywords()

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        return super().parse({key: _table_as_json(value) for key, value in values.items()})

    def keywords(self) -> dict[str, Any]:
        """`options`, read."""
        try:
            keywords = json.loads(self.options)
        except (ValueError, RecursionError):
            keywords = None
        if not isinstance(keywords, dict):
            example = '{"is_slippery": false}'
            raise PolyglueError(f"options must be JSON such as {example}, not {self.options!r:.80}")
        return keywords


def _table_as_json(value: object) -> object:
    return json.dumps(dict(value), default=str) if isinstance(value, Mapping) else value


class GymnasiumTask(Environment):
    """Any Gymnasium task whose spaces are made of Box and Discrete parts.

    A truncation is a cut-off, never an ending: the agent sees its last transition as an ordinary
    step, and gets no `agent_end`.
    """

    settings_type = GymnasiumSettings
    on_truncation: Callable[[], object] | None = None  # called before the agent sees that step

    def __init__(
        self, settings: GymnasiumSettings | None = None, seed: int | None = None, source: Any = None
    ) -> None:
        """`source` takes the place of `settings`: a `gymnasium.Env`, or a callable that makes one.

        A ready one stays its owner's: it serves every init, and is never closed.
        """
        self.settings = settings or GymnasiumSettings()
        self.seed = seed
        if importlib.util.find_spec("gymnasium") is None:
            raise missing_extra(f"gym/{self.settings.id}", "gym")
        import gymnasium

        from polyglue.environments.gymnasium_spaces import Flattener

        is_ready = isinstance(source, gymnasium.Env)
        self._factory = None if is_ready else source or functools.partial(_make, self.settings)
        self.env = env = self._factory() if self._factory else source
        if not isinstance(env, gymnasium.Env):
            raise PolyglueError(f"{source!r:.80} made {env!r:.80}, which is not a gymnasium.Env")
        self._used = self._truncated = False
        self._next_seed: int | None = None
        spec = env.spec
        self.name: str = spec.id if spec else type(env.unwrapped).__name__
        self.observations = Flattener(env.observation_space, f"gym/{self.name}'s observations")
        self.actions = Flattener(env.action_space, f"gym/{self.name}'s actions", is_action=True)
        spaces = self.observations.flat_space, self.actions.flat_space
        self.task_spec = str(TaskSpec(*spaces, extra=f"EnvName:{self.name} {EPISODE_RETURN}"))
        # RL_episode counts the start as a step, so a limit of n + 1 makes n transitions.
        time_limit = spec and spec.max_episode_steps
        self.episode_limit: int = time_limit + 1 if time_limit else 0

    def describe_spaces(self) -> dict[str, Any]:
        """The records of its `observations` and `actions`, as JSON data."""
        from polyglue.environments.space_records import describe_space

        spaces = {"observations": self.env.observation_space, "actions": self.env.action_space}
        return {role: describe_space(space) for role, space in spaces.items()}

    def env_init(self) -> str:
        if self._used and self._factory:  # some tasks remember episodes, or cannot reopen
            self.env.close()
            self.env = self._factory()
        self._used, self._next_seed = True, self.seed
        self.seed = following_seed(self.seed)
        return self.task_spec

    def env_start(self) -> Observation:
        observation, _ = self.env.reset(seed=self._next_seed)
        self._next_seed, self._truncated = None, False
        return self.observations.flatten(observation)

    def env_step(self, action: Action) -> Transition:
        if self._truncated:
            raise CutOff(f"gym/{self.name} truncated the episode")
        seen, reward, terminal, self._truncated, _ = self.env.step(self.actions.unflatten(action))
        if self._truncated and self.on_truncation:
            self.on_truncation()
        try:
            reward = float(reward if isinstance(reward, _NUMBER) else np.asarray(reward).item())
        except (TypeError, ValueError):
            raise IllegalObservation(f"the reward {reward!r:.60} is not one number") from None
        return Transition(reward, self.observations.flatten(seen), bool(terminal))

    def env_cleanup(self) -> None:
        if self._factory:
            self.env.close()

    def env_message(self, message: str) -> str:
        """`seed N` seeds the next episode, and the inits that follow."""
        if (seed := seed_in(message)) is not None:
            self.seed = self._next_seed = seed
        return ""


def _make(settings: GymnasiumSettings) -> Any:
    import gymnasium

    by_lower_case = {name.lower(): name for name in gymnasium.registry}
    name = settings.id
    if name not in gymnasium.registry:
        name = by_lower_case.get(name.lower(), name)
    try:
        with warnings.catch_warnings(action="ignore"):  # each cell would repeat them
            return gymnasium.make(name, **{"disable_env_checker": True, **settings.keywords()})
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv):
        raise unknown("Gymnasium task", name.rpartition(":")[2], gymnasium.registry) from None
    except Exception as error:  # the task's own constructor may raise anything
        cause = re.sub(r"\s+", " ", str(error)).partition(" was raised from")[0]
        raise PolyglueError(f"cannot make gym/{name}: {type(error).__name__}: {cause}") from error
