"""Options that several commands share. Numbers arrive as text, so that `2e5` is a count too."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_AGENT = "A bundled agent, FILE.py:Class, package.module:Class or cmd:COMMAND."

AgentArgument = Annotated[str, Argument(metavar="AGENT", help=_AGENT)]
AgentOption = Annotated[str, Option("--agent", "-a", metavar="AGENT", help=_AGENT)]
Agents = Annotated[
    list[str], Option("--agent", "-a", metavar="AGENT", help=f"{_AGENT} Repeat it for several.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting; `polyglue list NAME` shows them."),
]
Steps = Annotated[str | None, Option(metavar="N", help="The budget for each MDP.")]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Makes the numbers repeatable.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The results folder. Default: a new one in results/.")
]
EpisodeLimit = Annotated[str, Option(metavar="N", help="Cut episodes off at this many steps.")]
Timeout = Annotated[
    float, Option(min=0, metavar="SECONDS", help="The time limit for one call to an entrant.")
]
Load = Annotated[Path | None, Option(metavar="FILE", help="Start from a saved agent.")]
Frozen = Annotated[bool, Option("--frozen", help="Neither learn nor explore.")]
Host = Annotated[
    str | None, Option(metavar="H", help="The core's host. Default: RLGLUE_HOST, or 127.0.0.1.")
]
Port = Annotated[
    str | None, Option(metavar="P", help="The core's port. Default: RLGLUE_PORT, or 4096.")
]
Patience = Annotated[
    float,
    Option(
        "--wait", min=0, metavar="SECONDS", help="Give up on peers that never start (0: never)."
    ),
]
