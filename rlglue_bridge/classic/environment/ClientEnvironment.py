from typing import Any

from rlglue_bridge.codes import Code
from rlglue_bridge.foreign import adopt_environment
from rlglue_bridge.serving import environment_handlers

from ..network.Network import Network


class ClientEnvironment(Network):
    role = Code.environment

    def __init__(self, environment: Any) -> None:
        self.environment = environment

    def runEnvironmentEventLoop(self) -> None:
        self.serve(environment_handlers(adopt_environment(self.environment)))
