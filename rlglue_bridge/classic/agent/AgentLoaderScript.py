from .AgentLoader import loadAgentLikeScript

loadAgentLikeScript()
