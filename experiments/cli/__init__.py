"""The `polyglue` command. Each command imports what it needs when called, to start quickly."""

import io
import signal
import sys

import typer

from polyglue.experiments.cli import commands, roles
from polyglue.experiments.exits import exit_on_faults
from rlglue_bridge.errors import notify

app = typer.Typer(
    help="The RL Competition 2009: its agents, its environments and RL-Glue.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(commands.run)
app.command("list")(commands.list_names)
for command in (commands.report, commands.replay, commands.check):
    app.command()(command)
for role in (roles.core, roles.agent, roles.env, roles.experiment):
    app.command()(role)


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
