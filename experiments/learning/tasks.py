"""A policy's task: how its environments are made, and what its values look like to the user."""

import re
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from polyglue.environments.gymnasium_task import GymnasiumTask
from polyglue.experiments.cells import Kind, Mdp, Target
from polyglue.experiments.config.loading import find_class, make_environment
from polyglue.experiments.config.objects import name_of
from polyglue.experiments.config.targets import find_mdps
from polyglue.experiments.config.user_code import borrowed_process
from polyglue.experiments.config.validation import with_facts
from polyglue.experiments.protocol import derive_seeds, offer_seed
from polyglue.experiments.registry import DEFAULT_STEPS, GYMNASIUM
from rlglue_bridge import Environment, Space, TaskSpec, Value
from rlglue_bridge.errors import PolyglueError, missing_extra

_GYMNASIUM_ID = re.compile(r"(?!gym/)[\w/.:-]+-v\d+", re.IGNORECASE)


class Task:
    """A name, a class, a factory or a `gymnasium.Env`, loaded."""

    def __init__(self, given: Any, episode_limit: int = 0) -> None:
        self._ready = None
        if not isinstance(given, type) and hasattr(given, "observation_space"):
            if hasattr(given, "num_envs"):
                raise PolyglueError("a task must be a single gymnasium.Env, not a vector of them")
            self._ready = GymnasiumTask(source=given)
            target = Target(GYMNASIUM, Kind.GYMNASIUM)
            mdp = Mdp(f"{GYMNASIUM}/{self._ready.name}", target, {}, DEFAULT_STEPS)
        elif callable(given):
            self._class = given
            mdp = Mdp(name_of(given), Target(name_of(given), Kind.PYTHON), {}, DEFAULT_STEPS)
        else:
            is_bare = isinstance(given, str) and _GYMNASIUM_ID.fullmatch(given.strip())
            mdp, *others = find_mdps([f"{GYMNASIUM}/{given.strip()}" if is_bare else given])
            if others:
                raise PolyglueError(f"{given} is {len(others) + 1} MDPs; name one, as {mdp.name}")
            self._class = load_class(mdp.target)
        self.mdp = replace(mdp, episode_limit=episode_limit or mdp.episode_limit)
        self.mdp = with_facts(self.mdp, environment := self._make())
        if isinstance(environment, GymnasiumTask):
            environment.env_cleanup()

    def _make(self) -> Environment:
        return self._ready or make_environment(self.mdp, self._class)

    def open(self, seed: int, episodes_seed: int | None = None) -> Environment:
        """An initialised environment: the one that `run` plays with `seed`.

        With `episodes_seed` it has other episodes, and still the maze or the arms of `seed`.
        """
        environment, first = self._make(), derive_seeds(seed, self.mdp.name)[1]
        if isinstance(environment, GymnasiumTask) and episodes_seed is not None:
            first = episodes_seed
        offer_seed(environment.env_message, first)
        environment.env_init()
        if episodes_seed is not None:
            offer_seed(environment.env_message, episodes_seed)
            state: Any = getattr(environment, "state", None)
            for _, owner, field in state.leaves() if self.mdp.is_compiled else ():
                if isinstance(generator := getattr(owner, field), np.random.Generator):
                    generator.bit_generator.state = np.random.PCG64(episodes_seed).state
        return environment


def load_class(target: Target) -> Any:
    """A target's class, with this process's import path and modules left as they were."""
    if not target.is_users:
        return find_class(target)
    with borrowed_process():
        return find_class(target)


class Converter(Protocol):
    """Between what users hold and RL-Glue's values."""

    def flatten(self, sample: Any, /) -> Value:
        """A sample as a value."""

    def unflatten(self, value: Value, /) -> Any:
        """A value as a sample."""


class FlatNumbers:
    """For a task that has only a task spec: a lone int, or one array with the ints first."""

    def __init__(self, space: Space) -> None:
        self._ints, self._doubles = space.int_count, space.double_count

    def flatten(self, sample: Any) -> Value:
        """Any sequence of the right length will do."""
        numbers = np.array(sample, np.float64).ravel()
        if not self._ints:
            return Value(None, numbers)
        return Value(numbers[: self._ints].astype(np.int32), numbers[self._ints :])

    def unflatten(self, value: Value) -> Any:
        """An int, an array of ints, or an array of floats if there is any double."""
        if not self._doubles:
            return int(value.intArray[0]) if self._ints == 1 else np.array(value.intArray, np.int64)
        if not self._ints:
            return np.array(value.doubleArray, np.float64)
        return np.concatenate((value.intArray, value.doubleArray))


def converters(spec: TaskSpec, spaces: dict[str, Any] | None) -> tuple[Converter, Converter]:
    """For observations and for actions. `spaces` are a Gymnasium task's records."""
    if not spaces:
        return FlatNumbers(spec.observations), FlatNumbers(spec.actions)
    try:
        from polyglue.environments.gymnasium_spaces import Flattener
        from polyglue.environments.space_records import rebuild_space
    except ModuleNotFoundError:
        raise missing_extra("a policy for a Gymnasium task", "gym") from None
    try:
        return (
            Flattener(rebuild_space(spaces["observations"]), "the observations"),
            Flattener(rebuild_space(spaces["actions"]), "the actions", is_action=True),
        )
    except (KeyError, TypeError, ValueError, AssertionError) as error:
        raise PolyglueError(f"the record of the task's spaces is damaged: {error}") from None
