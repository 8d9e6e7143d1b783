"""The Python API. `polyglue` exports these names."""

from collections.abc import Callable
from typing import ParamSpec

from polyglue.experiments.config.run_config import SIGNATURE, RunConfig
from polyglue.experiments.report.results import Results, load
from polyglue.experiments.runner.sweep import Sweep
from rlglue_bridge.errors import PolyglueError, notify, unknown

__all__ = ["Results", "load", "run"]
P = ParamSpec("P")


def _with_options_of(configure: Callable[P, RunConfig]) -> Callable[P, Results]:
    def run(*arguments: P.args, **options: P.kwargs) -> Results:
        """Do what `polyglue run` does, and return the results.

        The keywords are the command's options. `settings` maps names to values, and a list of
        values is swept. Bad input raises PolyglueError; a failed cell is a row with its status.
        """
        for key in options.keys() - SIGNATURE.parameters.keys():
            raise unknown("option", key, SIGNATURE.parameters)
        try:
            SIGNATURE.bind(*arguments, **options)
        except TypeError as error:
            raise PolyglueError(f"run: {error}") from None
        config = configure(*arguments, **options)
        results = load(folder := Sweep(config).play())
        results.save(page := folder / "report.html")
        if not config.quiet:
            notify(f"the report is {page}")
        return results

    vars(run)["__signature__"] = SIGNATURE.replace(return_annotation=Results)
    run.__annotations__ = {name: one.annotation for name, one in SIGNATURE.parameters.items()}
    run.__qualname__ = "run"
    return run


run = _with_options_of(RunConfig)
