from rlglue_bridge.serving import Handler, serve_on
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, address_from
from rlglue_bridge.wire.waiting import connect

from .._scripts import exit_on_fault

kLocalHost, kDefaultPort = Address()
kRetryTimeout = 2

kExperimentConnection = Code.experiment.value
kAgentConnection = Code.agent.value
kEnvironmentConnection = Code.environment.value
kAgentInit = Code.agent_init.value
kAgentStart = Code.agent_start.value
kAgentStep = Code.agent_step.value
kAgentEnd = Code.agent_end.value
kAgentCleanup = Code.agent_cleanup.value
kAgentMessage = Code.agent_message.value
kEnvInit = Code.env_init.value
kEnvStart = Code.env_start.value
kEnvStep = Code.env_step.value
kEnvCleanup = Code.env_cleanup.value
kEnvMessage = Code.env_message.value
kRLInit = Code.RL_init.value
kRLStart = Code.RL_start.value
kRLStep = Code.RL_step.value
kRLCleanup = Code.RL_cleanup.value
kRLReturn = Code.RL_return.value
kRLNumSteps = Code.RL_num_steps.value
kRLNumEpisodes = Code.RL_num_episodes.value
kRLEpisode = Code.RL_episode.value
kRLAgentMessage = Code.RL_agent_message.value
kRLEnvMessage = Code.RL_env_message.value
kRLEnvStart = Code.RL_env_start.value
kRLEnvStep = Code.RL_env_step.value
kRLAgentStart = Code.RL_agent_start.value
kRLAgentStep = Code.RL_agent_step.value
kRLAgentEnd = Code.RL_agent_end.value
kRLTerm = Code.terminate.value


class Network:
    """A client's connection."""

    role = Code.experiment

    def connect(
        self, host: str = kLocalHost, port: int = kDefaultPort, timeout: float = kRetryTimeout
    ) -> None:
        """`timeout` was the pause between tries. It is not used: tries are 50 ms apart."""
        with exit_on_fault():
            self._link = connect(self.role, address_from(host, port))

    def serve(self, handlers: dict[int, Handler]) -> None:
        with exit_on_fault():
            serve_on(self._link, handlers)

    def close(self) -> None:
        self._link.socket.close()
