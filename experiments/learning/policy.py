"""A trained agent as a function from observations to actions, in its task's own spaces."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polyglue.experiments.activity import Activity
from polyglue.experiments.cells import CellOutput, CellResult, Entrant, Kind, Target
from polyglue.experiments.config.loading import construct, prepare_agent
from polyglue.experiments.config.objects import name_of
from polyglue.experiments.config.parsing import parse_count, parse_seed
from polyglue.experiments.config.saved_task import SavedTask, add_task, describe_task, read_task
from polyglue.experiments.config.targets import find_agent
from polyglue.experiments.config.user_code import seeded_globals
from polyglue.experiments.learning.actor import Actor
from polyglue.experiments.learning.tasks import Task, converters, load_class
from polyglue.experiments.learning.training import train
from polyglue.experiments.loops.contract import is_loop
from polyglue.experiments.monitor import Monitor
from polyglue.experiments.protocol import derive_seeds, episode_returns, instruct, offer_seed
from polyglue.experiments.registry import expand
from rlglue_bridge import Environment, Value, parse_task_spec
from rlglue_bridge.adapters import adopt_agent
from rlglue_bridge.errors import IllegalObservation, PolyglueError, UnsuitableTask
from rlglue_bridge.files import is_saved_agent
from rlglue_bridge.glue import Glue


class Policy:
    """What `learn` and `load_policy` return. Acting neither explores nor changes the agent.

    `agent` is the learner, and `steps` counts its training. Of the latest `learn`, `result` has the
    columns of `summary.csv` and the curve, and `episodes` the returns and lengths.
    """

    def __init__(
        self, agent: Any, label: str, task_spec: str, about: SavedTask, task: Task | None
    ) -> None:
        self.agent, self.steps = agent, about.steps
        self.result: CellResult | None = None
        self.episodes: dict[str, NDArray[Any]] = {}
        self._label, self._about, self._task = label, about, task
        self._spec = parse_task_spec(task_spec)
        self._observations, self._actions = converters(self._spec, about.spaces)
        self._actors: list[Actor] = []  # the first is for single calls, the rest for a batch's rows

    def __repr__(self) -> str:
        name = self._task.mdp.name if self._task else self._about.name
        return f"<Policy: {self._label}{f' on {name}' * bool(name)}, {self.steps:,} steps>"

    def __call__(self, observation: Any) -> Any:
        """The action for the next observation of an episode."""
        actor = self._actors[0] if self._actors else self._actor(0)
        if isinstance(observation, Value):
            return actor.act(observation)
        return self._actions.unflatten(actor.act(self._value(observation)))

    def reset(self) -> None:
        """Say that the next observation begins an episode. `ace` uses the one before it too."""
        for actor in self._actors:
            actor.is_under_way = False

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """Stable-Baselines3's interface: the actions for one observation or a batch, and None.

        With `episode_start`, each row of a batch follows an episode of its own. Without it, each
        row is the first of an episode. `state` and `deterministic` have no effect.
        """
        starts = None if episode_start is None else np.ravel(episode_start)
        if (rows := self._rows(observation)) is None:
            self._actor(0).is_under_way &= starts is None or not starts.any()
            return self(observation), None
        if starts is not None and len(starts) != len(rows):
            raise PolyglueError(f"{len(rows)} observations came with {len(starts)} episode starts")
        actions = []
        for place, row in enumerate(rows):
            actor = self._actor(1 if starts is None else 1 + place)
            actor.is_under_way &= starts is not None and not starts[place]
            actions.append(self._actions.unflatten(actor.act(self._value(row))))
        return _stacked(actions), None

    def action_values(self, observation: Any) -> NDArray[np.float64]:
        """The value of each discrete action, in order, where the agent learns such values."""
        agent: Any = self._actor(0).agent
        if not hasattr(agent := getattr(agent, "learner", agent), "action_values"):
            raise PolyglueError(f"{type(agent).__name__} has no action values")
        value = observation if isinstance(observation, Value) else self._value(observation)
        numbers = np.concatenate((value.intArray, value.doubleArray), dtype=np.float64)
        if len(numbers) != (size := self._spec.observations.size) or not np.isfinite(numbers).all():
            raise IllegalObservation(f"an observation must be {size:,} finite numbers")
        return np.array(agent.action_values(numbers), np.float64)

    def evaluate(self, episodes: int = 10, *, task: Any = None, seed: int = 0) -> float:
        """The mean return of so many fresh episodes, on the policy's own task or on `task`."""
        count = parse_count("episodes", episodes)
        chosen, fresh = self._chosen(task), derive_seeds(parse_seed(seed), "evaluation")[1]
        limit = chosen.mdp.episode_limit or chosen.mdp.own_episode_limit
        with self._opened(chosen, fresh) as environment:
            monitor = Monitor(environment, 1, Activity())
            returns = episode_returns(Glue(Actor(self.agent).agent, monitor), count, limit)
            return math.fsum(returns) / count

    def learn(
        self, steps: int | float | None = None, *, task: Any = None, quiet: bool = False
    ) -> Self:
        """Train further, from a new episode. After Ctrl-C it keeps what it has learned."""
        chosen = self._task = self._chosen(task)
        mdp, seed = chosen.mdp, self._about.seed
        mdp = mdp if steps is None else replace(mdp, steps=parse_count("steps", steps))
        onward = derive_seeds(seed, f"after {self.steps}")[1] if self.steps else None
        self._actors, activity = [], Activity()
        self._about = describe_task(mdp, seed, 0)._replace(spaces=self._about.spaces)
        try:
            with self._opened(chosen, onward) as environment:
                outcome = train(self.agent, environment, mdp, activity, quiet)
        finally:
            self.steps += activity.steps
        output = CellOutput(CellResult(self._label, mdp.name, seed, mdp.steps))
        outcome.enter_into(output, mdp)
        self.result, self.episodes = output.result, output.episodes
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load_policy` and `polyglue run --load` read."""
        instruct(self.agent, f"save {(file := Path(path).expanduser().absolute())}")
        if is_saved_agent(file):
            add_task(file, self._about._replace(steps=self.steps))

    def _actor(self, place: int) -> Actor:
        while len(self._actors) <= place:
            self._actors.append(Actor(self.agent))
        return self._actors[place]

    def _value(self, observation: Any) -> Value:
        try:
            return self._observations.flatten(observation)
        except (TypeError, ValueError, LookupError, OverflowError):
            raise IllegalObservation(f"{observation!r:.80} is not an observation") from None

    def _rows(self, observation: Any) -> list[Any] | None:
        """The observations of a batch, or None if this is a single one."""
        record, leaf = (self._about.spaces or {}).get("observations"), observation
        try:
            while record and record.get("parts"):
                leaf, record = leaf[record.get("keys", [0])[0]], record["parts"][0]
            if record:
                dimensions = len(record["shape"]) if "shape" in record else np.size(record["n"])
            else:
                space = self._spec.observations
                dimensions = int((space.int_count, space.double_count) != (1, 0))
            if np.ndim(leaf) <= dimensions:
                return None
            is_nested = leaf is not observation
            return [_row(observation, i) for i in range(len(leaf))] if is_nested else list(leaf)
        except (TypeError, ValueError, LookupError):
            raise IllegalObservation(f"{observation!r:.80} is not an observation") from None

    def _chosen(self, given: Any) -> Task:
        """The task to play, which must have the spaces that the agent was trained on."""
        from rlglue_bridge.compiled.saving import are_alike

        if given is None and self._task:
            return self._task
        if given is None and not _is_plain_name(given := self._about.name):
            raise PolyglueError("the file does not say how to make its task; give task=")
        task = Task(given, self._about.episode_limit)
        spec = parse_task_spec(task.mdp.task_spec or "")
        for part in ("observations", "actions"):
            if not are_alike(old := getattr(self._spec, part), new := getattr(spec, part)):
                raise UnsuitableTask(f"the policy was trained on {part} {old}, not {new}")
        return task

    @contextlib.contextmanager
    def _opened(self, task: Task, episodes_seed: int | None) -> Iterator[Environment]:
        with contextlib.nullcontext() if episodes_seed is None else seeded_globals(episodes_seed):
            environment = task.open(self._about.seed, episodes_seed)
            try:
                yield environment
            finally:
                environment.env_cleanup()


def learn(
    task: Any,
    agent: str | Callable[..., Any] = "auto",
    steps: int | float | None = None,
    seed: int = 0,
    *,
    settings: Mapping[str, Any] | None = None,
    episode_limit: int = 0,
    quiet: bool = False,
) -> Policy:
    """Train an agent on one task in this process, and return its policy.

    `task` is a name, a Gymnasium id, a `gymnasium.Env` or a class. The numbers are those of
    `polyglue run` with the same seed.
    """
    if steps is not None:
        parse_count("steps", steps)
    chosen = Task(task, parse_count("episode_limit", episode_limit, low=0))
    mdp, seed = chosen.mdp, parse_seed(seed)
    agent_seed, task_seed = derive_seeds(seed, mdp.name)
    entrant, cls = _find_agent(agent, settings or {})
    with seeded_globals(agent_seed if entrant.target.is_users else task_seed):
        prepare_agent(learner := adopt_agent(construct(cls, entrant.settings)), entrant)
        offer_seed(learner.agent_message, agent_seed)
        try:
            learner.agent_init(task_spec := mdp.task_spec or "")
        except UnsuitableTask as error:
            raise UnsuitableTask(f"{entrant.label} cannot handle {mdp.name}: {error}") from None
        policy = Policy(learner, entrant.label, task_spec, describe_task(mdp, seed, 0), chosen)
        return policy.learn(steps, quiet=quiet)


def load_policy(
    path: str | os.PathLike[str], *, task: Any = None, agent: str | Callable[..., Any] = "auto"
) -> Policy:
    """Open a file from `Policy.save` or `polyglue run --save`.

    Give `task` where the file cannot name it, and `agent` where that is not a bundled one.
    """
    file = Path(path).expanduser().absolute()
    about, (entrant, cls) = read_task(file), _find_agent(agent, {})
    learner: Any = adopt_agent(construct(cls, entrant.settings))
    instruct(learner, f"load {file}")
    chosen = None if task is None else Task(task, about.episode_limit)
    if not is_saved_agent(file):  # a user's own format
        if not chosen:
            raise PolyglueError(f"{path} does not say what task it is for; give task=")
        learner.agent_init(task_spec := chosen.mdp.task_spec or "")
    else:
        task_spec = str(learner.spec)
    if chosen:
        about = about._replace(spaces=chosen.mdp.spaces)
    label = type(getattr(learner, "learner", learner)).__name__.lower()
    policy = Policy(learner, label if agent == "auto" else entrant.label, task_spec, about, None)
    policy._task = chosen and policy._chosen(task)
    return policy


def _find_agent(given: Any, settings: Mapping[str, Any]) -> tuple[Entrant, Any]:
    if not isinstance(settings, Mapping):
        raise PolyglueError(f"settings must be a dict, not {settings!r:.60}")
    if isinstance(given, str):
        entrant = find_agent(given)
        cls = load_class(entrant.target)
    elif callable(cls := given):
        entrant = Entrant("", Target(name_of(given), Kind.PYTHON))
    else:
        raise PolyglueError(f"an agent must be a name, a class or a function, not {given!r:.60}")
    if is_loop(cls):
        raise PolyglueError(f"{entrant.target.text} runs its own loop, so call it, or use run")
    label = entrant.label or entrant.target.text
    return replace(entrant, label=label, settings={**settings, **entrant.settings}), cls


def _is_plain_name(name: str) -> bool:
    """Whether a name from a file can be looked up without reading or importing anything else."""
    is_gymnasium = name.startswith("gym/") and ":" not in name and not os.path.exists(name)
    return is_gymnasium or expand(name) == [name]


def _row(batch: Any, place: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _row(part, place) for key, part in batch.items()}
    return tuple(_row(part, place) for part in batch) if isinstance(batch, tuple) else batch[place]


def _stacked(actions: Sequence[Any]) -> Any:
    """A vector environment indexes its actions by row, so nested ones stay a list."""
    return list(actions) if actions and isinstance(actions[0], dict | tuple) else np.array(actions)
