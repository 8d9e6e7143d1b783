"""The `polyglue` command. Each command imports what it needs when called, to start quickly."""

import io
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand

from polyglue.experiments.cli import commands, roles
from polyglue.experiments.exits import exit_on_faults
from rlglue_bridge.errors import notify


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that takes one value would keep the last of several, and drop the rest."""
        _, _, seen = self.make_parser(ctx).parse_args(args=list(args))
        for option in seen:
            if seen.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                raise typer.BadParameter("it was given twice", param_hint=option.opts[0])
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="The RL Competition 2009: its agents, its environments and RL-Glue.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "run": commands.run,
    "tune": commands.tune,
    "list": commands.list_names,
    "report": commands.report,
    "replay": commands.replay,
    "check": commands.check,
    "new": commands.new,
    "core": roles.core,
    "agent": roles.agent,
    "env": roles.env,
    "experiment": roles.experiment,
}
for name, command in _COMMANDS.items():
    app.command(name, cls=_Command)(command)


def main() -> None:
    """Run a command, and exit with its code."""
    for ending in (signal.SIGTERM, signal.SIGHUP):  # these clean up as Ctrl-C does
        if signal.getsignal(ending) is not signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    with exit_on_faults():
        try:
            code = app(sys.argv[1:] or ["--help"], "polyglue", standalone_mode=False)
        except typer.TyperException as error:
            notify(" ".join(getattr(error, "format_message", error.__str__)().split()))
            code = 2
        if code == 130:
            raise KeyboardInterrupt
    sys.exit(code)
