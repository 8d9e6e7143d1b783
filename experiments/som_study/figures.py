"""The study's figures. Those of a single run show the first seed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polyglue.agents.som.learner import SomState
from polyglue.environments.khepera.arena import ARENAS
from polyglue.environments.khepera.drawing import draw_arena
from polyglue.experiments.som_study import runs
from polyglue.experiments.som_study.maps import greedy_actions
from polyglue.experiments.som_study.runs import HOME, SOM, Run, Study
from polyglue.experiments.statistics import mean

_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#d55e00", "#e69f00", "#777777")
# Name, colour and marker of each fixed action.
_ACTIONS = (
    ("spin left", "#0072b2", "<"),
    ("forward", "#009e73", "^"),
    ("spin right", "#d55e00", ">"),
)


def draw_all(study: Study, steps: int, folder: Path) -> list[Path]:
    """Write every figure into `folder`, and list the files."""
    run = study[HOME, SOM][0]
    assert run.state is not None
    figures = {
        "paths": _paths(study),
        "reward": _reward(study, steps),
        "exploration": _exploration(study, steps),
        "map": _map(run.state, run.seed),
        "weights": _weights(run.state, run.seed),
    }
    files = [folder / f"som-{name}.png" for name in figures]
    for figure, file in zip(figures.values(), files, strict=True):
        figure.savefig(file, dpi=90)
    return files


def _paths(study: Study) -> Figure:
    figure = Figure((9.5, 6.2), layout="constrained")
    ratios = [ARENAS[name].width / ARENAS[name].height for name in runs.ARENAS]
    grid = figure.subplots(2, len(ratios), width_ratios=ratios)
    for column, name in zip(grid.T, runs.ARENAS, strict=True):
        paths = study[name, SOM][0].paths
        for axes, when, poses in zip(column, ("first", "last"), paths, strict=True):
            draw_arena(axes, ARENAS[name], poses)
            axes.set_title(f"{name}: the {when} {len(poses):,} steps", fontsize=10)
    figure.suptitle(f"Paths of som before and after learning (seed {study[HOME, SOM][0].seed})")
    return figure


def _curves(axes: Axes, curves: dict[str, Sequence[Run]], steps: int) -> None:
    thousands = (np.arange(runs.BINS) + 0.5) * steps / runs.BINS / 1000
    for (label, seeds), colour in zip(curves.items(), _COLOURS, strict=False):
        bins = [mean([rewards]) for rewards in np.transpose([run.curve for run in seeds])]
        axes.plot(thousands, [each.value for each in bins], color=colour, label=label, lw=1.3)
        if len(seeds) > 1:
            low, high = np.array([each.interval for each in bins]).T
            axes.fill_between(thousands, low, high, color=colour, alpha=0.18, lw=0)
    axes.set(xlabel="thousands of steps", xlim=(0, steps / 1000))
    axes.spines[["top", "right"]].set_visible(False)


def _reward(study: Study, steps: int) -> Figure:
    figure = Figure((10.5, 4.2), layout="constrained")
    panels = figure.subplots(1, len(runs.ARENAS), sharey=True)
    entrants = (*runs.LEARNERS, *runs.RULES, runs.RANDOM["discrete"])
    for axes, arena in zip(panels, runs.ARENAS, strict=True):
        _curves(axes, {entrant.label: study[arena, entrant] for entrant in entrants}, steps)
        axes.set_title(arena, fontsize=10)
    panels[0].set_ylabel("reward a step")
    figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=6, frameon=False)
    figure.suptitle("Reward against time: the mean over seeds, with 95% intervals")
    return figure


def _exploration(study: Study, steps: int) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    panels = figure.subplots(1, len(runs.SPEEDS), sharey=True)
    labels = [f"{time:,} steps" for time in runs.EXPLORATION_TIMES]
    for axes, (base, speeds) in zip(panels, runs.SPEEDS.items(), strict=True):
        _curves(axes, dict(zip(labels, (study[HOME, e] for e in speeds), strict=True)), steps)
        axes.set_title(base.label, fontsize=10)
    panels[0].set_ylabel("reward a step")
    panels[-1].legend(title="ε decays by a factor e in", loc="lower right", frameon=False)
    figure.suptitle(f"Three exploration speeds in the {HOME} arena, with 95% intervals")
    return figure


def _map(state: SomState, seed: int) -> Figure:
    figure = Figure((7.5, 6.8), layout="constrained")
    grid = figure.subplots(state.inputs.rows, state.inputs.columns, sharex=True, sharey=True)
    order = [4, 2, 0, 1, 3, 5]  # from the robot's left to its right
    for axes, weights, action in zip(
        grid.flat, state.inputs.weights, greedy_actions(state), strict=True
    ):
        name, colour, _ = _ACTIONS[action]
        axes.bar([f"S{sensor + 1}" for sensor in order], weights[order], color=colour)
        axes.text(0.5, 0.95, name, color=colour, ha="center", va="top", transform=axes.transAxes)
        axes.set(ylim=(0, 1.2), yticks=(0, 0.5, 1))
        axes.tick_params(labelsize=7, length=2)
    figure.suptitle(f"The map of som: each unit's weights and greedy action (seed {seed})")
    figure.supxlabel("sensors, from the robot's left to its right", fontsize=10)
    return figure


def _weights(state: SomState, seed: int) -> Figure:
    figure = Figure((10, 4.1), layout="constrained")
    weights, greedy = state.inputs.weights, greedy_actions(state)
    grid = weights.reshape(state.inputs.rows, state.inputs.columns, -1)
    panels = figure.subplots(1, 3)
    for axes, left, title in zip(panels, (0, 2, 4), ("front", "diagonal", "side"), strict=True):
        for lines in (grid, grid.swapaxes(0, 1)):
            axes.plot(lines[..., left], lines[..., left + 1], color="#cccccc", lw=0.7, zorder=1)
        axes.axline((0, 0), slope=1, color="black", ls="--", lw=0.8)
        for action, (name, colour, marker) in enumerate(_ACTIONS):
            x, y = weights[greedy == action, left : left + 2].T
            axes.scatter(x, y, color=colour, marker=marker, label=name, zorder=2)
        limits = (-0.04, weights.max() + 0.04)
        axes.set(xlabel=f"S{left + 1} (left)", ylabel=f"S{left + 2} (right)", aspect="equal")
        axes.set(xlim=limits, ylim=limits)
        axes.set_title(f"{title} sensors", fontsize=10)
    figure.legend(handles=panels[0].collections, loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(f"The units of som in weight space; grey lines join neighbours (seed {seed})")
    return figure
