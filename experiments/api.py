"""The Python API. `polyglue` exports these names."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from polyglue.experiments.config import run_config
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.learning.policy import Policy, learn, load_policy
from polyglue.experiments.loops.contract import BudgetSpent
from polyglue.experiments.report.results import Results, load
from polyglue.experiments.runner.sweep import Sweep
from polyglue.experiments.tuning import config as tune_config
from polyglue.experiments.tuning.config import TuneConfig
from polyglue.experiments.tuning.outcome import Tuning
from rlglue_bridge.errors import PolyglueError, notify, unknown

__all__ = [
    "BudgetSpent",
    "Policy",
    "Results",
    "Tuning",
    "learn",
    "load",
    "load_policy",
    "run",
    "tune",
]
P = ParamSpec("P")
Config = TypeVar("Config")
T = TypeVar("T")


def _with_options_of(
    configure: Callable[P, Config], signature: inspect.Signature
) -> Callable[[Callable[[Config], T]], Callable[P, T]]:
    """Give a function of a config the parameters from which that config is made."""

    def decorate(work: Callable[[Config], T]) -> Callable[P, T]:
        def call(*arguments: P.args, **options: P.kwargs) -> T:
            for key in options.keys() - signature.parameters.keys():
                raise unknown("option", key, signature.parameters)
            try:
                signature.bind(*arguments, **options)
            except TypeError as error:
                raise PolyglueError(f"{work.__name__}: {error}") from None
            return work(configure(*arguments, **options))

        result: Any = work.__annotations__["return"]
        vars(call)["__signature__"] = signature.replace(return_annotation=result)
        call.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
        call.__name__ = call.__qualname__ = work.__name__
        call.__doc__ = work.__doc__
        return call

    return decorate


@_with_options_of(RunConfig, run_config.SIGNATURE)
def run(config: RunConfig) -> Results:
    """Do what `polyglue run` does, and return the results.

    The keywords are the command's options. `settings` maps names to values, and a list of
    values is swept. Bad input raises PolyglueError; a failed cell is a row with its status.
    """
    results = load(folder := Sweep(config).play())
    results.save(page := folder / "report.html")
    if not config.quiet:
        notify(f"the report is {page}")
    return results


@_with_options_of(TuneConfig, tune_config.SIGNATURE)
def tune(config: TuneConfig) -> Tuning:
    """Search an agent's settings, then play the winner and the defaults on unseen seeds and tasks.

    `ranges` maps each name to `(low, high)`, `(low, high, "log")` or a list of choices. The
    keywords are the options of `polyglue tune`. The same call with the same `out` resumes.
    """
    from polyglue.experiments.tuning.search import Search

    tuning = Search(config).play()
    if not config.search.quiet:
        notify(str(tuning))
    return tuning
