"""What a user may change in `ace`. Most of these switch a part off, for the ablation."""

from dataclasses import dataclass

from rlglue_bridge.settings import Settings, setting


@dataclass(frozen=True)
class AceSettings(Settings):
    """The settings of `ace`."""

    tabular: bool = setting(True, "plan in a tabular model where observations repeat exactly")
    exploration: float = setting(1.0, "scales the noise of posterior sampling", 0, 100)
    winsorise: bool = setting(True, "hold a wild reward near the others until it recurs")
    select_inputs: bool = setting(True, "use only the inputs that seem to matter")
    use_changes: bool = setting(True, "use an input's latest change where the state is hidden")
    hold_changes: bool = setting(True, "remember that change while the input stays as it is")
    tilings: int = setting(96, "how many tilings there are", 4, 128)
    axes: int = setting(8, "the most signals that one tiling covers", 4, 16)
    replays: int = setting(2, "runs of 32 steps replayed at each step; at first, twice", 0, 64)
    step_size: float = setting(0.6, "the step size in a new state, early on", 0, 1)
    trace_decay: float = setting(0.72, "λ", 0, 1)
    widen_gaps: bool = setting(True, "widen the gaps between the values of actions")
    horizon: float | None = setting(None, "1 / (1 - γ); auto follows episode lengths", 2, 10_000)
    curiosity: float = setting(13.0, "the successes at which novelty weighs as reward", 0, 100)
    optimism: float = setting(1.2, "how far an unseen tile's value is above the usual", 0, 10)
    aspiration: float = setting(3.0, "the hope that the next episode matches the best", 0, 10)
    repeat_best: bool = setting(True, "repeat the best episode while its states recur")
    action_sharing: float = setting(0.8, "how far actions of like effect learn together", 0, 0.99)
    rank_share: float = setting(0.25, "how far tiles crowd to where the data is", 0, 1)
