"""Settings of the three agents. A pair is the first value of a schedule and the one it tends to."""

from dataclasses import dataclass

from rlglue_bridge.settings import Settings, setting


@dataclass(frozen=True)
class SomSettings(Settings):
    """The settings of `som`."""

    input_map: tuple[int, int] = setting((5, 5), "its rows and columns of units", 1, 256)
    horizon: int = setting(4, "h: a return sums h + 1 rewards", 0, 10_000)
    discount: float = setting(0.95, "γ, within a return", 0, 1)
    buffer: int = setting(100, "recent observations that the input map trains on", 1, 1_000_000)
    exploration: tuple[float, float] = setting((1.0, 0.0), "ε: first and last", 0, 1)
    exploration_time: float = setting(6000.0, "steps in which ε decays by a factor e", 1)
    learning_rate: tuple[float, float] = setting((1.0, 0.03), "α: first and last", 0, 1)
    learning_time: float = setting(5000.0, "steps in which α decays by a factor e", 1)
    map_rate: tuple[float, float] = setting((0.3, 0.0), "η of the input map: first and last", 0, 1)
    map_width: tuple[float, float] = setting(
        (2.0, 0.3), "σ of the input map, in units: first and last", 0, 1000
    )
    map_time: float = setting(3000.0, "steps in which its η and σ decay by a factor e", 1)
    context_rate: float = setting(
        0.5, "β: how fast the last action's bearing is learned, times α; 0 ignores it", 0, 1
    )


@dataclass(frozen=True)
class NeighbourhoodSettings(SomSettings):
    """The settings of `som-neighbourhood`."""

    input_spread: float = setting(1.6, "σ of the Q update, times the input map's σ", 0, 100)


@dataclass(frozen=True)
class DoubleSettings(NeighbourhoodSettings):
    """The settings of `som-double`."""

    output_spread: float = setting(1.0, "σ of the Q update, times the action map's σ", 0, 100)
    action_map: tuple[int, int] = setting((3, 3), "its rows and columns of units", 1, 256)
    action_rate: tuple[float, float] = setting(
        (0.02, 0.005), "η of the action map: first and last", 0, 1
    )
    action_width: tuple[float, float] = setting(
        (0.3, 0.15), "σ of the action map: first and last", 0, 1000
    )
    noise: tuple[float, float] = setting(
        (0.2, 0.12), "most noise, as a share of the range: first and last", 0, 1
    )
    action_time: float = setting(8000.0, "steps in which those three decay by a factor e", 1)
    overshoot: float = setting(0.3, "share of the range by which a unit may pass a bound", 0, 1)
    revisit_cost: float = setting(
        5.0, "charged for leading back to a poor input, in standard deviations of reward", 0, 1000
    )
