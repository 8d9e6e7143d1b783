"""`ace` with one part switched off at a time: `python -m benchmarks.ablation [KEY=VALUE...]`."""

import sys

import numpy as np

from benchmarks.unseen_tasks import UnseenSettings, UnseenTask
from polyglue.agents.ace import Ace, AceSettings
from polyglue.environments.polyathlon import Polyathlon
from polyglue.experiments.analysis.scores import all_yardsticks
from polyglue.experiments.protocol import prove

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
TASKS, TASK_STEPS = ("river", "blind-pole"), 20_000
SEEDS = range(3)


def _row(change: str) -> list[float]:
    key, _, value = change.partition("=")
    agent = Ace(AceSettings.parse({key: value} if value else {}))
    row = []
    for name in MDPS:
        mdp = Polyathlon(Polyathlon.settings_type.parse({"mdp": name}))
        runs = (prove(agent, mdp, STEPS, seed, f"polyathlon/{name}") for seed in SEEDS)
        totals = np.array([run.episodes.total_reward for run in runs])
        row.append(float(all_yardsticks()[name].score(totals, STEPS).mean()))
    for name in TASKS:
        task = UnseenTask(UnseenSettings(mdp=name))
        runs = (prove(agent, task, TASK_STEPS, seed, name) for seed in SEEDS)
        row.append(float(np.mean([run.episodes.total_reward for run in runs])) / TASK_STEPS)
    return row


if __name__ == "__main__":
    print("| Change |", " | ".join(MDPS + TASKS), "|\n|---|" + "--:|" * len(MDPS + TASKS))
    for change in sys.argv[1:] or CHANGES:
        print(f"| `{change}` |", " | ".join(f"{x:.3f}" for x in _row(change)), "|", flush=True)
