"""kNN-TD(λ), by José Antonio Martín H.: what `knn-td` and `poly` have in common.

Fixed points cover the inputs, each scaled to [-1, 1]. Over the k points nearest an observation,

    p_i ∝ 1 / (1 + d_i²),    V(a) = Σ p_i Q[i, a].

After (s, a, r, s', a'), the neighbours of s get the traces e[i, a] = p_i, and

    δ = r + γ V'(a') - V(a),    Q += α δ e,    e *= γ λ.

Off-policy, max V' stands for V'(a'); at the end of an episode, 0 does. V' is read when a' is
chosen and V(a) at the update. Sources: his talk "Approaches for the RL Competition 2009" and his
library jamartinh/ReinforcementLearning. Departures are listed in docs/knn-td.md.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.knn.search import Search, find_neighbours, new_search
from polyglue.agents.knn.table import (
    Table,
    clear_traces,
    new_table,
    prefetch_rows,
    read_values,
    set_traces,
    table_bytes,
    update,
)
from polyglue.agents.knn.tree import build_tree
from polyglue.agents.policies import arg_max, epsilon_greedy, softmax
from polyglue.agents.simd import Indices
from polyglue.agents.spaces import (
    InputScaler,
    discrete_actions,
    input_scaler,
    require_inputs,
    scale_inputs,
    write_action,
)
from rlglue_bridge.compiled import AgentState, CompiledAgent, Floats, Floats2, kernel
from rlglue_bridge.errors import PolyglueError, UnsuitableTask
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

_MOST_INPUTS = 1024
_MOST_BYTES = 4e9  # also keeps every place in the table below 2^32
_DIVERGED = 1e12  # times the largest reward or starting value: no true return comes near


@dataclass(frozen=True)
class KnnSettings(Settings):
    """The settings that both agents have."""

    points: int | None = setting(None, "how many random points", 1, 100_000_000)
    grid: int | None = setting(None, "use a grid, with this many points per input", 2, 100_000_000)
    k: int | None = setting(None, "how many neighbours share in a value", 1, 100_000_000)
    alpha: float | None = setting(
        None, "step size α; a value moves by about α/k of its error, so auto follows k", 0, 1e9
    )
    off_policy: bool = setting(False, "learn from the best next action, not the chosen one")
    clear_other_traces: bool = setting(True, "a visit zeroes the other actions' traces there")
    choice: Literal["epsilon-greedy", "softmax"] = setting("epsilon-greedy", "how to explore")
    temperature: float = setting(0.5, "of the softmax choice", 1e-9, 1e9)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points and self.grid:
            raise PolyglueError("set points or grid, not both")


class Plan(NamedTuple):
    """The settings that an agent arrives at for one task."""

    layout: int | tuple[int, ...]  # a number of random points, or a grid's shape
    k: int
    alpha: float
    gamma: float
    trace_decay: float
    epsilon: float
    epsilon_decay: float
    initial_value: float

    @property
    def points(self) -> int:
        """How many points there are."""
        return count_points(self.layout)


def count_points(layout: int | tuple[int, ...]) -> int:
    """How many points a layout has."""
    return layout if isinstance(layout, int) else math.prod(layout)


class KnnState(AgentState):
    """The state of both agents."""

    scaler: InputScaler
    search: Search
    table: Table
    actions: Floats2
    alpha: float
    gamma: float
    trace_decay: float
    epsilon: float
    epsilon_decay: float
    temperature: float  # 0 for ε-greedy choice
    off_policy: bool
    largest: float  # of the rewards and starting values, in size
    query: Floats
    shares: Floats  # p, for the latest observation
    values: Floats  # V, for the latest observation
    last_points: Indices  # the neighbours, shares and action that the next reward is for
    last_shares: Floats
    last_choice: int = 0
    transitions: int = 0  # learned from, in this episode
    episodes: int = 0  # begun while learning, cut-off ones included


@kernel
def _choose(state: KnnState, observation: Floats) -> int:
    scale_inputs(state.scaler, observation, not state.frozen)
    for axis in range(len(observation)):
        state.query[axis] = 2 * state.scaler.scaled[axis] - 1
    search, shares = state.search, state.shares
    find_neighbours(search, state.query)
    prefetch_rows(state.table, search.found, search.k)
    offset, total = 1 + search.gap, 0.0
    for i in range(len(shares)):
        shares[i] = 1 / (offset + search.excess[i])
    for i in range(len(shares)):
        total += shares[i]
    for i in range(len(shares)):
        shares[i] /= total
    read_values(state.table, search.found, shares, state.values)
    if state.frozen:
        return arg_max(state.values)
    if state.temperature > 0:
        return softmax(state.values, state.temperature, state.rng)
    return epsilon_greedy(state.values, state.epsilon, state.rng)


@kernel
def _act(state: KnnState, choice: int, action: Floats) -> None:
    for i in range(len(state.shares)):
        state.last_points[i], state.last_shares[i] = state.search.found[i], state.shares[i]
    state.last_choice = choice
    write_action(state.actions, choice, action)


@kernel
def _learn(state: KnnState, reward: float, next_value: float) -> None:
    value = set_traces(state.table, state.last_points, state.last_shares, state.last_choice)
    change = state.alpha * (reward + state.gamma * next_value - value)
    state.largest = max(state.largest, abs(reward))
    if not (abs(value) <= _DIVERGED * state.largest and math.isfinite(change)):
        raise PolyglueError("the kNN-TD values diverged: lower alpha (try k/4) or trace_decay")
    update(state.table, change, state.gamma * state.trace_decay)
    state.transitions += 1


@kernel
def start(state: KnnState, observation: Floats, action: Floats) -> None:
    """Begin an episode."""
    clear_traces(state.table)  # here, because an episode that is cut off has no end
    state.transitions = 0
    state.episodes += not state.frozen
    _act(state, _choose(state, observation), action)


@kernel
def step(state: KnnState, reward: float, observation: Floats, action: Floats) -> None:
    """Choose the next action, and learn from the last."""
    choice = _choose(state, observation)
    if not state.frozen:
        _learn(state, reward, state.values[arg_max(state.values) if state.off_policy else choice])
    _act(state, choice, action)


@kernel
def end(state: KnnState, reward: float) -> None:
    """Learn from the final reward, and decay ε."""
    if not state.frozen:
        _learn(state, reward, 0.0)
        state.epsilon *= state.epsilon_decay


KnnSettingsT = TypeVar("KnnSettingsT", bound=KnnSettings)


class KnnAgent(CompiledAgent[KnnSettingsT, KnnState]):
    """Subclasses give `kernels` and `plan`."""

    renamed_fields = ":extremes"
    trimmed = 0  # wild values of an unbounded input, at each end, that do not sway its scale

    @abstractmethod
    def plan(self, spec: TaskSpec) -> Plan:
        """The settings for this task, with every `auto` resolved."""

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, _MOST_INPUTS)
        actions, inputs, plan = len(discrete_actions(spec)), spec.observations.size, self.plan(spec)
        if plan.k > plan.points:
            raise UnsuitableTask(
                f"it needs k to be at most its {plan.points:,} points, not {plan.k:,}"
            )
        size = table_bytes(plan.points, actions, self.settings.clear_other_traces)
        if size + plan.points * (9 * inputs + 24) + 40 * plan.k > _MOST_BYTES:
            points = f"{plan.points:,}" if isinstance(plan.layout, int) else "the grid's"
            raise UnsuitableTask(
                f"it needs over {_MOST_BYTES / 1e9:.0f} GB for {points} points with {inputs:,} "
                f"inputs and {actions:,} actions; set fewer points"
            )

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> KnnState:
        settings, plan, actions = self.settings, self.plan(spec), discrete_actions(spec)
        inputs = spec.observations.size
        tree = build_tree(place_points(plan.layout, inputs, rng))
        return KnnState(
            rng=rng,
            scaler=input_scaler(spec, self.trimmed),
            search=new_search(tree, plan.k),
            table=new_table(
                plan.points, len(actions), plan.initial_value, settings.clear_other_traces
            ),
            actions=actions,
            alpha=plan.alpha,
            gamma=plan.gamma,
            trace_decay=plan.trace_decay,
            epsilon=plan.epsilon,
            epsilon_decay=plan.epsilon_decay,
            temperature=settings.temperature if settings.choice == "softmax" else 0.0,
            off_policy=settings.off_policy,
            largest=abs(plan.initial_value),
            query=np.zeros(inputs),
            shares=np.zeros(plan.k),
            values=np.zeros(len(actions)),
            last_points=np.arange(plan.k, dtype=np.uint32),
            last_shares=np.full(plan.k, 1 / plan.k),
        )


def place_points(
    layout: int | tuple[int, ...], inputs: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Points in [-1, 1], with the shape (inputs, points)."""
    if isinstance(layout, int):
        coordinates = rng.random((inputs, layout), dtype=np.float32)
        coordinates *= 2
        coordinates -= 1
        return coordinates
    coordinates = np.zeros((inputs, math.prod(layout)), np.float32)
    for axis, size in enumerate(layout):
        if size > 1:
            lines = coordinates[axis].reshape(math.prod(layout[:axis]), size, -1)
            lines[:] = np.linspace(-1, 1, size)[:, None]
    return coordinates
