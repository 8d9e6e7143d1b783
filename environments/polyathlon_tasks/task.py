"""A task is some dynamics from one of eight families, behind an action table and six inputs."""

from dataclasses import dataclass
from typing import NamedTuple

from polyglue.environments.polyathlon_tasks import codes
from polyglue.environments.polyathlon_tasks.formulas import Polynomial


class Family(NamedTuple):
    """What all dynamics of one kind share."""

    title: str
    code: int
    variables: int  # of the hidden state
    features: tuple[str, ...]  # what inputs can show, each scaled to about [0, 1]
    primitives: tuple[str, ...]  # a bandit has as many as it has arms
    draws: str  # that its dynamics use
    parameters: tuple[str, ...]  # the fields of Dynamics that it reads


_PHYSICS = ("force", "gravity")
_CHASE = ("map", "cat", "step_reward", "goal_reward", "caught_reward")
_NORMALS = ("means", "deviations")
_MOVES = ("+x", "-x", "+y", "-y")
_ARMS = tuple(f"arm {arm}" for arm in range(codes.ACTIONS))
_CONTEXT = tuple(f"s{part}" for part in range(codes.INPUTS))
_CART = (4, ("P", "V", "A", "W"), ("left", "right"), "k", (*_PHYSICS, "length"))

MOUNTAIN_CAR = Family(
    "mountain car", codes.MOUNTAIN_CAR, 2, ("P", "V"), ("left", "coast", "right"), "k u0", _PHYSICS
)
ACROBOT = Family(
    "acrobot", codes.ACROBOT, 4, ("A1", "A2", "W1", "Q", "W2"), ("-1", "0", "+1"), "k", _PHYSICS
)
GRID_WORLD = Family("grid world", codes.GRID_WORLD, 2, ("X", "Y"), _MOVES, "k nx ny", ("map",))
CAT_AND_MOUSE = Family(
    "cat and mouse",
    codes.CAT_AND_MOUSE,
    4,
    ("X", "Y", "CX", "CY"),
    _MOVES,
    "k nx ny ue ud mx my",
    _CHASE,
)
BANDIT = Family("bandit", codes.BANDIT, 0, (), _ARMS, "z", _NORMALS)
CONTEXT_BANDIT = Family(
    "context bandit", codes.CONTEXT_BANDIT, 6, _CONTEXT, _ARMS, "w z0 z1 z2 z3 z4 z5", _NORMALS
)
POLE_BALANCING = Family("pole balancing", codes.POLE_BALANCING, *_CART)
POLE_SWING_UP = Family("pole swing-up", codes.POLE_SWING_UP, *_CART)


class Tent(NamedTuple):
    """An arm that pays `peak - slope * |s[part] - centre|`, plus uniform noise of a given width."""

    part: int
    centre: float
    peak: float
    slope: float
    noise: float


@dataclass(frozen=True)
class Dynamics:
    """A family with its parameters: how the hidden state moves, and what a primitive earns."""

    family: Family
    force: float = 1.0  # this, gravity and the pole's length are multiples of 2009's
    gravity: float = 1.0
    length: float = 1.0
    map: str = "house"
    cat: str = "stalker"
    step_reward: float = -0.01
    goal_reward: float = 1.0
    caught_reward: float = -1.0
    means: tuple[float, ...] = ()  # of each arm, or of each part of the context
    deviations: tuple[float, ...] = ()
    arms: int = codes.PROVING_ARMS
    tents: tuple[Tent, ...] = ()
    context_matters: bool = False  # if not, an arm pays from a context that is drawn afterwards

    @property
    def primitive_count(self) -> int:
        """How many different things an action can do."""
        if self.family == BANDIT:
            return len(self.means)
        return len(self.tents or self.family.primitives)

    def __str__(self) -> str:
        values = ((name, getattr(self, name)) for name in self.family.parameters)
        texts = (f"{name}={str(value).removesuffix('.0')}" for name, value in values)
        return f"{self.family.title}: {', '.join(texts)}"


@dataclass(frozen=True)
class Task:
    """One Polyathlon MDP. It pays `reward_scale * r + reward_shift` where its dynamics pay r."""

    dynamics: Dynamics
    primitives: tuple[int, ...]  # for actions 0 to 5, then for those below and those above
    inputs: tuple[Polynomial, ...]
    reward_scale: float = 1.0
    reward_shift: float = 0.0
    clips_inputs: bool = False  # to [0, 1], which 2009's cart and pole can leave
