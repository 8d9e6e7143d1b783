"""Connects an agent to the core."""

from typing import Any

from rlglue_bridge.serving import serve_agent

from .._scripts import exit_on_fault, named_on_command_line


def loadAgent(theAgent: Any) -> None:
    """Answer the core until the run ends."""
    with exit_on_fault():
        serve_agent(theAgent)


def loadAgentLikeScript() -> None:
    """The same, for the class that the command line names."""
    loadAgent(named_on_command_line())
