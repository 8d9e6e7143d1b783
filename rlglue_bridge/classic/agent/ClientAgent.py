"""An agent's connection, for programs that make it themselves."""

from typing import Any

from rlglue_bridge.adapters import adopt_agent
from rlglue_bridge.serving import agent_handlers
from rlglue_bridge.wire.codes import Code

from ..network.Network import Network


class ClientAgent(Network):
    """Call `connect`, then the event loop, then `close`."""

    role = Code.agent

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def runAgentEventLoop(self) -> None:
        """Answer the core until the run ends."""
        self.serve(agent_handlers(adopt_agent(self.agent)))
