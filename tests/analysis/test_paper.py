"""Curves across MDPs, sweeps, and the figures and tables that `report --out` writes."""

import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt

from polyglue import PolyglueError, load
from polyglue.experiments.analysis import store
from polyglue.experiments.analysis.curves import smoothed
from polyglue.experiments.cells import CellOutput
from polyglue.experiments.report import print_tables
from tests.analysis.test_report import HOSTILE, Page
from tests.analysis.test_results import BANDIT, BEST, RANDOM
from tests.results_folders import FAILED, write_folder

MARKUP = [*HOSTILE, r"[x] 50% a_b & {c} #1 \input{x} ~^", "*a* `b` | [c](d) www.e.org", "λ-é--中"]


def edit_cells(folder, edit):
    for cell in store.read_cells(folder):
        edit(cell)
        store.write_cell(folder, CellOutput(cell))
    return load(folder)


def report(*words):
    program = "from polyglue.experiments.cli import main; main()"
    command = [sys.executable, "-c", program, "report", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


def test_smoothing_is_a_centred_mean_that_a_long_run_is_spared():
    curve = np.array([[0.0, 3, 6, 0, np.nan, 4]])
    assert smoothed(curve, 6, smooth=1 / 3)[0] == pytest.approx([1, 3, 3.75, 2, 2, 4])
    spike = np.eye(100)[50]
    assert [np.count_nonzero(smoothed(spike, n)) for n in (5000, 50_000, 200_000)] == [19, 7, 1]
    with pytest.raises(PolyglueError, match="from 0 to 1"):
        smoothed(spike, 100, smooth=5)


def test_the_aggregate_curve_scores_each_point_on_the_yardstick(tmp_path):
    def learn_halfway(cell):
        if cell.status == "ok":
            cell.curve = [RANDOM / 100] * 50 + [BEST / 100] * 49 + [BEST / 1000 * 10]

    folder = write_folder(tmp_path, {"a": {BANDIT: [BEST] * 3 + [FAILED]}})
    values, (low, high) = edit_cells(folder, learn_halfway).aggregate_curves(smooth=0)["a"]
    assert values == pytest.approx([0] * 50 + [0.75] * 50, abs=1e-9)
    assert low[-1] < 0.75 < high[-1]


@pytest.mark.parametrize("steps", [7, 1001])
def test_flat_curves_aggregate_to_the_leaderboards_ranks(tmp_path, steps):
    totals = {"a": {"x": [5, 1], "y": [1, 1]}, "b": {"x": [1, FAILED], "y": [1, 9]}}
    results = load(write_folder(tmp_path, totals, steps))
    for standing in results.leaderboard:
        values, band = results.aggregate_curves()[standing.agent]
        assert values == pytest.approx([standing.mean.value] * 100)
        assert np.transpose(band)[0] == pytest.approx(standing.mean.interval)


def test_a_profile_is_the_share_of_runs_above_each_score_with_mdps_equal(tmp_path):
    totals = {"a": {"x": [1, 3, 5, 7], "y": [9]}, "b": {"x": [2, 4], "y": [0]}}
    profile = load(write_folder(tmp_path, totals)).performance_profiles([-1, 0, 0.5, 1])["a"]
    assert profile.values == pytest.approx([1, (3 / 4 + 1) / 2, (2 / 4 + 1) / 2, 0])


def test_a_sweep_shows_score_against_each_setting(tmp_path, capsys):
    scores = {(10, "a"): 0.2, (10, "b"): 0.4, (9, "a"): 1.0, (9, "b"): 0.0}
    totals = {str(key): {BANDIT: [RANDOM + x * (BEST - RANDOM)]} for key, x in scores.items()}
    manifest = store.read_manifest(write_folder(tmp_path, totals))
    for k, seed in scores:
        manifest["agents"][str((k, seed))]["settings"] = {"k": k, "seed": seed, "layers": [4, 4]}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    results = load(tmp_path)
    frame = results.frame()
    assert frame.groupby("k").score.max().to_dict() == pytest.approx({9: 1, 10: 0.4})
    assert (frame.setting_seed.tolist(), set(frame.layers)) == (list("abab"), {(4, 4)})
    by_k, _ = results.plot(kind="settings").axes
    assert [label.get_text() for label in by_k.get_xticklabels()] == ["9", "10"]
    assert by_k.lines[-1].get_ydata() == pytest.approx([1, 0.4])
    rows = [row[:4] for row in Page(results, tmp_path / "page.html").rows]
    assert ["10", "0.400", "0.300", "2"] in rows
    print_tables(results)
    assert "k 9 1.000 0.500 2" in " ".join(capsys.readouterr().out.split())


def test_final_returns_processor_time_and_agents_curves_are_shown(tmp_path, capsys):
    def measure(cell):
        cell.final_return, cell.cpu_seconds = 770 + 14 * cell.seed, 41 + cell.seed
        cell.agent_curves = {"<loss>": [None, *[cell.seed] * 99]} if cell.agent == "a" else {}

    results = edit_cells(write_folder(tmp_path, {a: {"x": [1, 2]} for a in "ab"}), measure)
    print_tables(results)
    page = Page(results, tmp_path / "page.html")
    for text in (capsys.readouterr().out, page.text, results.table()):
        assert all(word in text for word in ("Final return", "777", "CPU", "41.5"))
    assert "<loss> on x" in page.texts
    assert results.agent_curves("a", "x")["<loss>"][:, -1].tolist() == [0, 1]
    [line] = results.plot(kind="metrics").axes[0].lines
    assert line.get_ydata().tolist() == [0.5] * 99


@pytest.mark.parametrize("kind", ["leaderboard", "mdps"])
def test_markup_in_a_name_stays_text_in_markdown_and_csv(tmp_path, kind):
    results = load(write_folder(tmp_path, {name: {name: [1, 2], "x": [1]} for name in MARKUP}))
    tokens = MarkdownIt().enable("table").parse(results.table(kind))
    cells = [token.children for token in tokens if token.children]
    assert {part.type for cell in cells for part in cell} == {"text"}
    assert set(MARKUP) <= {cell[0].content for cell in cells}
    agents = {row["agent"] for row in csv.DictReader(io.StringIO(results.table(kind, "csv")))}
    assert agents == {f"'{name}" if name[0] == "=" else name for name in MARKUP}


def test_latex_by_hand(tmp_path):
    results = load(write_folder(tmp_path, {"a_b&λ": {"[x] 5%": [-1, -3]}}))
    lines = results.table("mdps", "tex").splitlines()
    assert lines[2:5:2] == [r"MDP & a\_b\&$\lambda$ \\", r"{}[x] 5\% & $-$2 $\pm$ 1.4 \\"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names_hold(tmp_path):
    names = [*MARKUP, "".join(map(chr, range(0x20, 0x180))), "".join(map(chr, range(0x391, 0x3CA)))]
    results = load(write_folder(tmp_path, {name: {name: [1], "x": [1, 2]} for name in names}))
    tables = "\n".join(results.table(kind, "tex") for kind in ("leaderboard", "mdps"))
    document = f"\\documentclass{{article}}\\begin{{document}}\n{tables}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout


def test_the_extension_decides_what_is_written(tmp_path):
    folder = write_folder(tmp_path / "run", {"a": {BANDIT: [1, 2]}})
    starts = {"a.PDF": b"%PDF", "a.png": b"\x89PNG", "a.svg": b"<?xml", "a.tex": b"\\begin"}
    starts |= {"a.md": b"| Rank", "a.csv": b"rank,", "a.html": b"<!DOCTYPE"}
    assert not report(folder, *(f"--out={tmp_path}/new/{name}" for name in starts)).returncode
    for name, start in starts.items():
        assert (tmp_path / "new" / name).read_bytes().startswith(start)
    assert not report(folder, "--full", "--feedback", tmp_path / "back").returncode
    assert [path.name for path in folder.glob("*.html")] == ["report-full.html"]
    assert "Place: 1 of 1" in (tmp_path / "back" / "a.txt").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--out {}/a.docx", "ends in one of .html, .pdf"),
        ("--out {}/summary.csv", "the run's own"),
        ("--plot profiles", "needs an --out that ends in .pdf"),
        ("--out {}/a.pdf --plot profiles", "needs scores"),
    ],
)
def test_a_file_that_cannot_be_made_is_refused_in_a_line(tmp_path, words, message):
    before = set(write_folder(tmp_path, {"a": {"x": [1]}}).iterdir())
    done = report(tmp_path, *(word.format(tmp_path) for word in words.split()))
    [line] = done.stderr.splitlines()
    assert done.returncode and message in line
    assert set(tmp_path.iterdir()) == before
