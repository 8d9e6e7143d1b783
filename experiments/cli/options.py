"""The commands' options. Numbers arrive as text, so that `2e5` is a count too."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from polyglue.experiments.config.run_config import AGENT_FORMS, FLAGS, Flag, flag_names


def _flag(name: str, flags: dict[str, Flag] = FLAGS) -> Any:
    flag = flags[name]
    return Option(*flag_names(name, flags), metavar=flag.metavar or None, help=flag.help)


def signature_for(signature: inspect.Signature, flags: dict[str, Flag]) -> inspect.Signature:
    """The parameters that give a command the arguments of a config, as Typer reads them."""
    what = Annotated[list[str], Argument(metavar="WHAT...", help="Suites, MDPs or suite files.")]
    parameters = [signature.parameters["what"].replace(annotation=what)]
    for name, flag in flags.items():
        kind: Any = list[str] | None if flag.repeats else str | None if flag.metavar else bool
        given = signature.parameters[name].replace(annotation=Annotated[kind, _flag(name, flags)])
        if given.default is not given.empty:
            is_shown = given.default and not flag.repeats
            given = given.replace(default=str(given.default) if is_shown else None)
        parameters.append(given)
    return inspect.Signature(parameters)


AgentArgument = Annotated[str, Argument(metavar="AGENT", help=AGENT_FORMS)]
AgentOption = Annotated[str, Option("--agent", "-a", metavar="AGENT", help=AGENT_FORMS)]
Settings = Annotated[list[str] | None, _flag("settings")]
Steps = Annotated[str | None, _flag("steps")]
Out = Annotated[Path | None, _flag("out")]
EpisodeLimit = Annotated[str, _flag("episode_limit")]
CpuLimit = Annotated[str | None, _flag("cpu_limit")]
MemoryLimit = Annotated[str | None, _flag("memory_limit")]
Load = Annotated[Path | None, _flag("load")]
Frozen = Annotated[bool, _flag("frozen")]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Makes the numbers repeatable.")]
Timeout = Annotated[float, Option(min=0, metavar="SECONDS", help=FLAGS["timeout"].help)]
Host = Annotated[
    str | None, Option(metavar="H", help="The core's host. Default: RLGLUE_HOST, or 127.0.0.1.")
]
Port = Annotated[
    str | None, Option(metavar="P", help="The core's port. Default: RLGLUE_PORT, or 4096.")
]
WaitLimit = Annotated[
    float,
    Option(
        "--wait", min=0, metavar="SECONDS", help="Give up on peers that never start (0: never)."
    ),
]
