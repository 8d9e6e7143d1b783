from typing import Any

from rlglue_bridge.serving import serve_agent

from .._scripts import exit_on_fault, named_on_command_line


def loadAgent(theAgent: Any) -> None:
    with exit_on_fault():
        serve_agent(theAgent)


def loadAgentLikeScript() -> None:
    loadAgent(named_on_command_line())
