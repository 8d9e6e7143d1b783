"""`ace` with one part switched off at a time: `python -m benchmarks.ablation [KEY=VALUE...]`."""

import sys

import numpy as np

from polyglue.agents.ace import Ace, AceSettings
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.protocol import prove
from polyglue.experiments.yardsticks import task_yardstick

CHANGES = (
    "defaults",
    "replays=0",
    "select_inputs=false",
    "use_changes=false",
    "rank_share=0",
    "curiosity=0",
    "forgiveness=0",
    "warm_up=0",
    "whim=0",
    "widen_gaps=false",
    "trace_decay=0",
    "horizon=100",
)
MDPS, STEPS = ("proving1", "proving2", "proving4", "proving11"), 200_000
SEEDS = range(3)


def _row(change: str) -> list[float]:
    key, _, value = change.partition("=")
    agent = Ace(AceSettings.parse({key: value} if value else {}))
    row = []
    for name in MDPS:
        mdp = Polyathlon(Polyathlon.settings_type.parse({"mdp": name}))
        runs = (prove(agent, mdp, STEPS, seed, f"polyathlon/{name}") for seed in SEEDS)
        totals = np.array([run.episodes.total_reward for run in runs])
        if ends := task_yardstick(mdp.settings.task()):
            row.append(float(ends.score(totals, STEPS).mean()))
    return row


if __name__ == "__main__":
    print("| Change |", " | ".join(MDPS), "|\n|---|" + "--:|" * len(MDPS))
    for change in sys.argv[1:] or CHANGES:
        print(f"| `{change}` |", " | ".join(f"{x:.3f}" for x in _row(change)), "|", flush=True)
