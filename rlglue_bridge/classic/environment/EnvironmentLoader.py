"""Connects an environment to the core."""

from typing import Any

from rlglue_bridge.serving import serve_environment

from .._scripts import exit_on_fault, named_on_command_line


def loadEnvironment(theEnvironment: Any) -> None:
    """Answer the core until the run ends."""
    with exit_on_fault():
        serve_environment(theEnvironment)


def loadEnvironmentLikeScript() -> None:
    """The same, for the class that the command line names."""
    loadEnvironment(named_on_command_line())
