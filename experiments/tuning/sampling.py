"""Optuna's part: the next settings to try, from the trials so far."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from polyglue.experiments.tuning.ranges import Range
from rlglue_bridge.errors import missing_extra

try:
    with warnings.catch_warnings(action="ignore"):  # in a notebook it asks for ipywidgets
        import optuna
except ModuleNotFoundError:
    raise missing_extra("tuning", "tune") from None

_DIGITS = 4  # of a real setting, so that the winner can be typed exactly


class Trial(NamedTuple):
    """Settings, and the objective that they reached: -inf if a cell failed."""

    number: int
    settings: dict[str, Any]
    value: float


def next_settings(ranges: dict[str, Range], trials: Sequence[Trial]) -> dict[str, Any]:
    """A draw by the tree-structured Parzen estimator. It depends on its arguments alone."""
    space = {name: _distribution(one) for name, one in ranges.items()}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        sampler = optuna.samplers.TPESampler(seed=len(trials))
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in trials:
            params = {
                name: ranges[name].choices.index(value) if ranges[name].choices else value
                for name, value in trial.settings.items()
            }
            past = optuna.trial.create_trial(params=params, distributions=space, value=trial.value)
            study.add_trial(past)
        drawn = study.ask(space).params
    finally:
        optuna.logging.set_verbosity(verbosity)
    return {name: _value(one, drawn[name]) for name, one in ranges.items()}


def _distribution(one: Range) -> Any:
    kinds = optuna.distributions
    if one.choices:  # by number, since a choice may be a list
        return kinds.CategoricalDistribution(range(len(one.choices)))
    kind = kinds.IntDistribution if one.is_whole else kinds.FloatDistribution
    return kind(one.low, one.high, log=one.log)


def _value(one: Range, drawn: Any) -> Any:
    if one.choices:
        return one.choices[drawn]
    if one.is_whole:
        return drawn
    short = float(f"{drawn:.{_DIGITS}g}")
    is_close = abs(short - drawn) < (one.high - one.low) / 1000 and one.low <= short <= one.high
    return short if is_close else drawn
