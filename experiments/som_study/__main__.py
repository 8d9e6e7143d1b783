"""Runs the study of Smith's method on the Khepera, prints its tables and draws its figures."""

import argparse
import csv
from collections.abc import Sequence
from pathlib import Path

from polyglue.experiments.analysis.store import new_folder
from polyglue.experiments.config.parsing import parse_count, parse_seeds
from polyglue.experiments.exits import exit_on_faults
from polyglue.experiments.registry import FAMILIES
from polyglue.experiments.som_study.figures import draw_all
from polyglue.experiments.som_study.runs import Period, Study, run_study
from polyglue.experiments.som_study.tables import all_tables
from rlglue_bridge.errors import PolyglueError, notify

# Each step of one run is held in memory, and two paths of every run.
_FEWEST_STEPS, _MOST_STEPS, _MOST_SEEDS = 500, 10_000_000, 500
_PERIODS = ("whole", "first", "last")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the study that the arguments describe."""
    parser = argparse.ArgumentParser(
        "python -m polyglue.experiments.som_study", description=__doc__
    )
    parser.add_argument("--steps", default=FAMILIES["khepera"].steps, help="default: %(default)s")
    parser.add_argument("--seeds", default="0-19", help="such as 0, 1,7 or the default, 0-19")
    parser.add_argument("--out", type=Path, help="a new or empty folder; default: one in results/")
    options = parser.parse_args(arguments)
    steps = parse_count("steps", options.steps, _FEWEST_STEPS, _MOST_STEPS)
    if len(seeds := parse_seeds(options.seeds)) > _MOST_SEEDS:
        raise PolyglueError(f"the study takes at most {_MOST_SEEDS} seeds, not {len(seeds):,}")
    folder = _claim(options.out) if options.out else new_folder("som-study")
    study = run_study(steps, seeds, notify)
    tables = all_tables(study, steps)
    (folder / "tables.md").write_text(tables + "\n", encoding="utf-8")
    _write_runs(study, folder / "runs.csv")
    figures = draw_all(study, steps, folder)
    print(f"{tables}\n\nThese tables and runs.csv are in {folder}. The figures are:")
    print(*figures, sep="\n")


def _claim(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PolyglueError(f"{folder} exists and is not an empty folder; use another --out")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _write_runs(study: Study, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        columns = (f"{period}_{name}" for period in _PERIODS for name in Period._fields)
        writer.writerow(("arena", "agent", "mdp", "seed", *columns))
        for (arena, entrant), runs in study.items():
            for run in runs:
                metrics = (metric for period in _PERIODS for metric in getattr(run, period))
                writer.writerow((arena, entrant.label, entrant.mdp, run.seed, *metrics))


if __name__ == "__main__":
    with exit_on_faults():
        main()
