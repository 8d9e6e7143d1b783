"""What a user may change in `ace`. Most of these switch a part off, for the ablation."""

from dataclasses import dataclass

from rlglue_bridge.settings import Settings, setting


@dataclass(frozen=True)
class AceSettings(Settings):
    tilings: int = setting(48, "how many tilings there are", 4, 128)
    replays: int = setting(2, "runs of 32 remembered steps that are replayed at each step", 0, 64)
    step_size: float = setting(0.45, "the step size in a new state, early on", 0, 1)
    trace_decay: float = setting(0.65, "λ", 0, 1)
    widen_gaps: bool = setting(True, "widen the gaps between the values of actions")
    horizon: float | None = setting(None, "1 / (1 - γ); auto follows episode lengths", 2, 10_000)
    curiosity: float = setting(0.2, "the bonus for a new state, in reward ranges", 0, 100)
    whim: float = setting(0.3, "scales the random preferences for little-tried actions", 0, 100)
    warm_up: int = setting(800, "steps at the start in which only novelty counts", 0, 10**9)
    forgiveness: int = setting(800_000, "steps by which a bad ending counts in full", 0, 10**9)
    select_inputs: bool = setting(True, "tile only the inputs that seem to matter")
    use_changes: bool = setting(True, "tile an input's change where a velocity is hidden")
    rank_share: float = setting(0.35, "how far tiles crowd to where the data is", 0, 1)
