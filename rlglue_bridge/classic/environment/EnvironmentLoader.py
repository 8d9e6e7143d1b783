from typing import Any

from rlglue_bridge.serving import serve_environment

from .._scripts import exit_on_fault, named_on_command_line


def loadEnvironment(theEnvironment: Any) -> None:
    with exit_on_fault():
        serve_environment(theEnvironment)


def loadEnvironmentLikeScript() -> None:
    loadEnvironment(named_on_command_line())
