"""The time and size of `polyglue report` on made-up results of several shapes."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import POLYGLUE, children_seconds
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellOutput, CellResult, Mdp, Target
from polyglue.experiments.episodes import CURVE_BINS

STEPS = 200_000
SHAPES = [(1, 13, 1), (5, 20, 100), (1, 1, 10_000), (100, 100, 1), (10, 500, 2), (10_000, 1, 1)]


def fill(folder: Path, agent_count: int, mdp_count: int, seeds: int) -> None:
    agents = {f"knn-td[k={k}]": {"settings": {"k": k}} for k in range(1, agent_count + 1)}
    mdps = {
        f"task{n}": Mdp(f"task{n}", Target("task.py:Task"), {}, STEPS).definition()
        for n in range(mdp_count)
    }
    run = {"command": "", "agents": list(agents), "mdps": list(mdps), "seeds": f"0-{seeds - 1}"}
    store.write_manifest(folder, {"agents": agents, "mdps": mdps, "runs": [run]})
    rng = np.random.default_rng(0)
    for agent in agents:
        for mdp in mdps:
            for seed in range(seeds):
                curve = rng.normal(-2000, 100, CURVE_BINS).tolist()
                result = CellResult(agent, mdp, seed, STEPS, 9, sum(curve), 1.0, curve=curve)
                store.write_cell(folder, CellOutput(result))


def main() -> None:
    print("| Entrants x MDPs x seeds | CPU time, start-up included | Page |\n|---|--:|--:|")
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), *shape)
            before = children_seconds()
            subprocess.run([POLYGLUE, "report", folder], check=True, capture_output=True)
            seconds = children_seconds() - before
            megabytes = Path(folder, "report.html").stat().st_size / 1e6
        name = " x ".join(f"{count:,}" for count in shape)
        print(f"| {name} | {seconds:.2f} s | {megabytes:.2f} MB |", flush=True)


if __name__ == "__main__":
    main()
