import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyglue
from polyglue.experiments.analysis import store
from polyglue.experiments.cells import CellOutput, CellResult
from polyglue.experiments.episodes import Episodes, Outcome, curve_edges
from polyglue.experiments.report import print_tables
from tests.results_folders import mdp_named

RELEASED = Path(__file__).parents[1] / "data" / "released"


def measured(episodes, kept=25_000, batch=4096, finished=0):
    """The result of a run with these (return, length) episodes."""
    returns, lengths = np.array(episodes, float).T
    log = Episodes(steps := int(lengths.sum()), kept)
    log.finished = finished
    for start in range(0, len(episodes), batch):
        log.extend(returns[start : start + batch], lengths[start : start + batch].astype(int))
    output = CellOutput(CellResult("a", "gym/X", 0, steps))
    Outcome(log, np.zeros(1)).enter_into(output, mdp_named("gym/X", steps))
    return output.result


@pytest.mark.parametrize(
    ("episodes", "expected"),
    [
        ([(500, 501), (500, 501), (3, 4)], 500),
        ([(10, 10)] * 10 + [(400, 400), (0, 1)], (100 * 10 + 400 * 400) / 500),
        ([(-99, 100)], -99),  # no episode ended
        ([(10, 10), (989, 990)], (10 * 10 + 989 * 990) / 1000),  # it learned never to fall
        ([(1, 10), (0, 990)], 0.01),  # it found the goal once, and then got stuck
        ([(1, 10), (1, 10), (0, 10)], 1),  # the last was one step short of its goal
        ([(0.3, 1), (0.3, 1), (0, 1)], 0.3),
    ],
)
def test_mean_return_by_hand(episodes, expected):
    assert measured(episodes).report["mean_return"] == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 30)), min_size=1, max_size=40),
    st.integers(1, 50),
    st.integers(1, 50),
)
def test_the_curve_and_its_area_are_exact_however_few_episodes_are_kept(episodes, kept, batch):
    result = measured(episodes, kept, batch)
    *whole, last = episodes
    counted = episodes if all(last[1] > length for _, length in whole) else whole
    by_step = np.repeat(*np.transpose(counted))
    assert result.report["mean_return"] == pytest.approx(by_step.mean(), abs=1e-9)
    bins = np.split(by_step, curve_edges(result.steps)[:-1])
    curve = [steps.mean() for steps in bins if len(steps)]
    assert result.returns_curve == pytest.approx(curve + curve[-1:] * (len(bins) - len(curve)))


def test_equal_returns_tie_whatever_the_lengths():
    means = {measured([(0.1, n)] * 77 + [(0, 1)]).report["mean_return"] for n in range(1, 40)}
    assert means == {0.1}


def test_truncated_episodes_are_the_whole_ones_that_did_not_end():
    result = measured([(1, 5), (2, 9), (2, 9), (0, 3)], kept=1, finished=1)
    assert (result.episodes, result.truncated) == (1, 2)


def test_a_released_folder_reports_on_whole_episodes(capsys):
    results = polyglue.load(RELEASED / "folder")
    assert len(results.cells) == 16
    for cell in results.cells:
        if cell.mdp.startswith("gym/"):
            stored = results.episodes(*cell.key)
            expected = np.average(stored["returns"][:-1], weights=stored["lengths"][:-1])
            assert cell.report["mean_return"] == pytest.approx(expected)
    assert (results.curves[:, 1] == pytest.approx(-200)) is True
    assert results.records["random"]["gym/MountainCar-v0"].truncated == 2
    print_tables(results)
    output = capsys.readouterr().out
    assert "Truncated" in output
    assert "estimate" not in output


def test_released_cells_without_single_episodes_are_called_estimates(tmp_path, capsys):
    shutil.copytree(RELEASED / "folder", tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "episodes")
    for folder, cells in ((tmp_path, "8 cells"), (RELEASED / "folder-in-blocks", "1 cell")):
        print_tables(polyglue.load(folder))
        assert f"mean_return is an estimate in {cells}" in capsys.readouterr().out


def test_a_released_folder_resumes_on_one_measure(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    mdps = ["gym/CartPole-v1", "gym/MountainCar-v0", "polyathlon/proving5", "pay.py:Pay"]
    before = store.read_cells(Path("folder"))
    # Played again, the cells of one seed must come out as those of the other were migrated.
    for cell in before:
        if cell.seed and cell.mdp.startswith("gym/") and cell.agent == "pay.py:Ones":
            Path("folder", "cells", f"{cell.stem}.json").unlink()
    options = {"steps": 500, "seeds": "0-1", "transport": "direct", "jobs": 1, "quiet": True}
    polyglue.run(mdps, ["random", "pay.py:Ones"], out="folder", **options)
    with Path("folder/summary.csv").open() as file:
        rows = [(row["mean_return"], row["truncated"]) for row in csv.DictReader(file)]
    assert rows == [(str(c.report.get("mean_return", "")), str(c.truncated)) for c in before]
