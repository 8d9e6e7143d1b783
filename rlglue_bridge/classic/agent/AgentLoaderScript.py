"""Serves the agent that the command line names."""

from .AgentLoader import loadAgentLikeScript

loadAgentLikeScript()
