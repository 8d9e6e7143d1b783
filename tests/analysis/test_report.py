import io
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from polyglue.experiments.analysis.merging import Merged
from polyglue.experiments.cells import CellResult
from polyglue.experiments.report import print_tables, write_page
from polyglue.experiments.report.charts import Chart, Line
from polyglue.experiments.report.results import Results, load
from polyglue.experiments.report.svg import render
from tests.results_folders import FAILED, mdp_named, write_folder

BANDIT = "polyathlon/proving5"
HOSTILE = ['"><script>a()</script>', "[red]a[/] :smile:", r"_$\bad{$", "=1+1&amp;"]


class Page(HTMLParser):
    def __init__(self, results, path):
        super().__init__()
        self.tags, self.attributes, self.texts, self.rows = set(), [], [], []
        write_page(results, path, full=True)
        self.source = path.read_text("utf-8")
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.texts.append(data)
        if self.rows and data.strip():
            self.rows[-1].append(data.strip())


@pytest.fixture
def show(tmp_path, capsys, monkeypatch):
    """Reports some totals. Gives the terminal's lines, with single spaces, and the page."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def report(totals, **options):
        results = load(write_folder(tmp_path / "run", totals, **options))
        print_tables(results)
        lines = [" ".join(line.split()) for line in capsys.readouterr().out.split("\n")]
        return lines, Page(results, tmp_path / "page.html")

    return report


def test_one_entrant_gets_a_table_with_a_total_line(show):
    totals = {"a": {BANDIT: [799], "polyathlon/proving10": [-1000]}}
    lines, page = show(totals, report={"collisions": 3})
    assert "MDP Total reward Episodes Score collisions" in lines
    assert "polyathlon/proving5 799 7 1.000 3" in lines
    assert "Total -201 14 0.500" in lines
    assert not any("Leaderboard" in line for line in lines)
    assert ["1", "a", "-201", "0.500", "0.500", "2 µs", "2"] in [row[:7] for row in page.rows]
    assert "One seed gives no interval" in page.text
    assert f"polyglue run {BANDIT} --agent a" in page.texts


def test_several_entrants_get_a_leaderboard_and_a_verdict(show):
    lines, page = show({"weak": {BANDIT: [351.54] * 6}, "strong": {BANDIT: [799] * 6}})
    assert "1 strong 799 1.000 [1.000, 1.000] 1.000" in lines
    assert "2 weak 351.5 0.000 [0.000, 0.000] 0.000" in lines
    verdict = "A run of strong beats one of weak with probability 1.00 [0.61, 1.00]: a clear lead."
    assert verdict in " ".join(lines)
    assert verdict in page.text
    assert ["weak", "0.00", "[0.00, 0.39]"] in [row[:3] for row in page.rows]
    assert page.attributes.count(("fill-opacity", "0.18")) == 6  # two entrants in three plots


def test_two_lucky_seeds_are_no_verdict(show):
    _, page = show({"a": {"x": [3, 4]}, "b": {"x": [1, 2]}})
    assert "more seeds are needed" in page.text
    assert ("class", "wins") not in page.attributes


def test_failed_and_missing_cells_are_in_both_reports(show):
    totals = {"a": {"x": [1, FAILED, FAILED], "y": [1]}, "b": {"x": [0], "y": []}}
    lines, page = show(totals, seeds="0-2")
    for text in (" ".join(lines), page.text):
        assert "2 cells failed" in text
        assert "Missing: 7 of 12 planned cells" in text
        assert "cover 1 of 2 MDPs" in text
        assert "seeds differ" in text
        assert "No yardstick for x" in text
    assert "a on x, seed 1-2: crashed: boom" in lines
    assert ["a", "x", "1-2", "crashed", "boom"] in [row[:5] for row in page.rows]
    assert ["b", "y", "0-2"] in [row[:3] for row in page.rows]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("totals", "steps", "expected"),
    [
        ({"a": {"x": []}}, 10, "No cell has finished"),
        ({"a": {BANDIT: [FAILED]}, "b": {BANDIT: [FAILED]}}, 10, "2 cells failed"),
        ({"a": {"x": [1]}, "b": {"y": [1]}}, 10, "no MDP in common"),
        ({"a": {BANDIT: [0]}}, 1, "No score"),
        ({"a": {"x": [0]}}, 2, "No score"),
        ({"a": {"x": [-1e150, -3e150]}, "b": {"x": [-1e-150]}}, 10, "-2e+150"),
    ],
)
def test_awkward_runs_still_get_a_report(show, totals, steps, expected):
    lines, page = show(totals, steps=steps, seeds="0")
    assert expected in " ".join(lines)
    assert expected in page.text
    assert not re.search(r"\b(nan|inf)\b", page.source + " ".join(lines))


def test_names_stay_text(show):
    totals = {agent: {mdp: [1, FAILED] for mdp in HOSTILE} for agent in HOSTILE}
    error = "<img src=x>\x1b[2J\ud800"
    lines, page = show(totals, error=error, settings={"<b>": "<b>"}, report={"<u>[b]": 1})
    assert not page.tags & {"script", "img", "b", "u", "link", "iframe"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    for name in HOSTILE:
        assert name in page.texts
        assert any(name in line for line in lines)
    for text in (page.text, " ".join(lines)):
        assert r"\x1b[2J\ud800" in text
        assert "<u>[b]" in text


def test_the_figure_draws_the_curves_and_keeps_names_as_text(tmp_path):
    totals = {agent: {HOSTILE[2]: [1000 * n, 3000 * n]} for n, agent in enumerate(HOSTILE)}
    figure = load(write_folder(tmp_path, totals)).plot()
    figure.savefig(io.BytesIO())  # mathtext would raise here
    assert [text.get_text() for text in figure.legends[0].get_texts()] == HOSTILE[::-1]
    [axes] = figure.axes
    assert [line.get_ydata().mean() for line in axes.lines] == pytest.approx([0, 2, 4, 6])
    band = axes.collections[1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((1.2, 2.8))


@pytest.mark.parametrize(("values", "log"), [([0, 10], False), ([-10_000, -1], True)])
def test_svg_points_lie_on_their_gridlines(values, log):
    line = Line("a", "red", np.array([50, 100]), np.array(values))
    svg = render(Chart("", "steps", "", [line], log_beyond=float(log)))
    heights = {label: y for y, label in re.findall(r'y="([\d.]+)" dy="4">([^<]+)', svg)}
    places = {label: x for x, label in re.findall(r'<text x="(\d+)" y="\d+">([^<]+)', svg)}
    first, last = ("-10k", "-1") if log else ("0", "10")
    assert f' {heights[first]} {places["100"]} {heights[last]}"' in svg


@pytest.mark.parametrize("columns", [20, 80])
def test_numbers_are_never_cut(show, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    report = {f"figure {n}": 111_222_333_440 + n for n in range(8)}
    lines, _ = show({"e" * 150: {"m" * 150: [-123_456_789_012]}, "b": {}}, report=report)
    for value in (-123_456_789_012, *report.values()):
        assert any(f"{value:,}" in line for line in lines)
    assert columns < 80 or max(map(len, lines)) <= 80


def test_a_report_is_light_to_import_and_prints_in_ascii(tmp_path):
    write_folder(tmp_path, {"Martín λ": {BANDIT: [1, 2]}, "b": {BANDIT: [1, 2]}})
    program = f"""
import sys
sys.stdout.reconfigure(encoding="ascii")
from polyglue.experiments.report.results import load
from polyglue.experiments.report import print_tables, write_page
print_tables(results := load({str(tmp_path)!r}))
write_page(results, {str(tmp_path / "page.html")!r})
heavy = {{"numba", "polyglue.agents", "matplotlib", "scipy", "pandas"}} & set(sys.modules)
assert not heavy, heavy
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    assert r"Mart\xedn \u03bb" in output.stdout


@pytest.mark.parametrize("shape", [(100, 100, 1), (1, 1, 10_000), (1, 10_000, 1), (10_000, 1, 1)])
def test_ten_thousand_cells_make_a_short_table_and_a_small_page(tmp_path, capsys, shape):
    merged, rng = Merged(), np.random.default_rng(0)
    for agent, mdp, seed in np.ndindex(shape):
        key = (f"knn-td[neighbours={agent}]", f"hidden/task{mdp}", seed)
        merged.agents[key[0]] = {"target": "knn-td", "settings": {"neighbours": agent}}
        merged.mdps[key[1]] = mdp_named(key[1], 200_000)
        curve = rng.normal(-2000, 100, 100).tolist()
        merged.stored[key] = Path(), CellResult(*key, 200_000, 9, sum(curve), 1.0, curve=curve)
    results = Results(merged)
    print_tables(results)
    write_page(results, tmp_path / "page.html")
    assert len(capsys.readouterr().out.splitlines()) < 100
    assert (tmp_path / "page.html").stat().st_size < 10_000_000
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count(" µs<") >= shape[0] * shape[1]  # no row was dropped to get there
