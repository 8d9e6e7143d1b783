"""An environment's connection, for programs that make it themselves."""

from typing import Any

from rlglue_bridge.adapters import adopt_environment
from rlglue_bridge.serving import environment_handlers
from rlglue_bridge.wire.codes import Code

from ..network.Network import Network


class ClientEnvironment(Network):
    """Call `connect`, then the event loop, then `close`."""

    role = Code.environment

    def __init__(self, environment: Any) -> None:
        self.environment = environment

    def runEnvironmentEventLoop(self) -> None:
        """Answer the core until the run ends."""
        self.serve(environment_handlers(adopt_environment(self.environment)))
