from typing import Any

from rlglue_bridge.codes import Code
from rlglue_bridge.foreign import adopt_agent
from rlglue_bridge.serving import agent_handlers

from ..network.Network import Network


class ClientAgent(Network):
    role = Code.agent

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def runAgentEventLoop(self) -> None:
        self.serve(agent_handlers(adopt_agent(self.agent)))
