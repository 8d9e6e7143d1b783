"""`ace` with one part switched off at a time: `python -m benchmarks.ablation [KEY=VALUE...]`.

`python -m benchmarks.ablation diagnostics` scores the defaults on every diagnostic task.
"""

import functools
import sys

import numpy as np

from benchmarks.diagnostics import TASKS, Diagnostic
from polyglue.agents.ace import Ace, AceSettings
from polyglue.environments.polyathlon import Polyathlon, PolyathlonSettings
from polyglue.experiments.protocol import prove
from polyglue.experiments.yardsticks import task_yardstick

# Each change, and the tasks that call for the part which it switches off.
CHANGES = {
    "tabular=false": ("deep-sea", "river"),
    "exploration=0": ("noisy-arms", "windy-sea"),
    "winsorise=false": ("spike",),
    "select_inputs=false": ("noisy-arms", "proving2"),
    "use_changes=false": ("blind-pole", "proving1"),
    "hold_changes=false": ("memory",),
    "repeat_best=false": ("fresh24", "fresh301"),
    "curiosity=0": ("proving2", "proving4"),
    "optimism=0": ("proving3", "fresh123"),
    "aspiration=0": ("fresh38", "fresh217"),
    "action_sharing=0": ("fresh24", "proving4"),
    "replays=0": ("proving1", "proving4"),
    "trace_decay=0": ("fresh24", "proving4"),
    "widen_gaps=false": ("proving2", "proving4"),
    "rank_share=0": ("proving1", "proving4"),
    "horizon=100": ("proving1", "proving2"),
}
POLYATHLON_STEPS, SEEDS = 30_000, range(3)


def _score(agent: Ace, name: str, seed: int) -> float:
    if name in TASKS:
        task = Diagnostic(TASKS[name])
        prove(agent, task, TASKS[name].steps, seed, name)
        return task.score()
    settings = PolyathlonSettings(mdp=name)
    outcome = prove(agent, Polyathlon(settings), POLYATHLON_STEPS, seed, f"polyathlon/{name}")
    yardstick = task_yardstick(settings.task())
    assert yardstick
    return float(yardstick.score(outcome.episodes.total_reward, POLYATHLON_STEPS))


@functools.cache
def score(name: str, change: str = "") -> float:
    """The mean over the seeds, learning included. 0 is the random policy, and 1 the best."""
    key, _, value = change.partition("=")
    agent = Ace(AceSettings.parse({key: value} if value else {}))
    return float(np.mean([_score(agent, name, seed) for seed in SEEDS]))


def main(words: list[str]) -> None:
    """Print a Markdown table."""
    if words == ["diagnostics"]:
        print("| Task | Steps | Score |\n|---|--:|--:|")
        for name, task in TASKS.items():
            print(f"| {name} | {task.steps:,} | {score(name):.2f} |", flush=True)
        return
    print("| Change | Score with the defaults → with the change |\n|---|---|")
    for change in words or CHANGES:
        names = CHANGES.get(change, ("proving1", "proving2", "proving4"))
        pairs = (f"{name} {score(name):.2f} → {score(name, change):.2f}" for name in names)
        print(f"| `{change}` | {'; '.join(pairs)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
