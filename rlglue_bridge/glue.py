"""RL-Glue's call order and step counting, over any agent and environment, local or remote."""

from rlglue_bridge.interfaces import Agent, CutOff, Environment
from rlglue_bridge.values import Action, Observation, Transition


class Glue:
    """The semantics of the RL-Glue 3.04 core.

    The step counter counts the actions asked of the agent: it starts at 1 and stands still on a
    terminal step. An episode cut off at n has therefore made n - 1 transitions.
    """

    def __init__(self, agent: Agent, environment: Environment) -> None:
        self.agent = agent
        self.environment = environment
        self._steps = 0
        self._episodes = 0
        self._return = 0.0
        self._action = Action()

    def RL_init(self) -> str:
        """Initialise both sides, and return the task spec."""
        task_spec = self.environment.env_init() or ""
        self.agent.agent_init(task_spec)
        self._steps, self._episodes, self._return = 0, 0, 0.0
        return task_spec

    def RL_start(self) -> tuple[Observation, Action]:
        """Begin an episode: its first observation and action."""
        observation = self.RL_env_start()
        return observation, self.RL_agent_start(observation)

    def RL_step(self) -> tuple[Transition, Action]:
        """Send the pending action. After a terminal step the action is the one just taken."""
        transition = self.RL_env_step(self._action)
        if transition.terminal:
            self.agent.agent_end(transition.r)
        else:
            self._action = self.agent.agent_step(transition.r, transition.o)
        return transition, self._action

    def RL_episode(self, limit: int) -> bool:
        """Run an episode of at most `limit` steps (0: no limit). True if it ended by itself."""
        self.RL_start()
        step = self.RL_step
        try:
            while self._steps != limit:
                if step()[0].terminal:
                    return True
        except CutOff:
            pass
        return False

    def RL_cleanup(self) -> None:
        """End the run, for the environment and then for the agent."""
        self.environment.env_cleanup()
        self.agent.agent_cleanup()

    def RL_return(self) -> float:
        """The undiscounted sum of the latest episode's rewards."""
        return self._return

    def RL_num_steps(self) -> int:
        """The step counter of the latest episode."""
        return self._steps

    def RL_num_episodes(self) -> int:
        """How many episodes have ended by themselves since init."""
        return self._episodes

    def RL_agent_message(self, message: str) -> str:
        """The agent's answer."""
        return self.agent.agent_message(message) or ""

    def RL_env_message(self, message: str) -> str:
        """The environment's answer."""
        return self.environment.env_message(message) or ""

    def RL_env_start(self) -> Observation:
        """The environment's half of `RL_start`. It resets the step counter and the return."""
        self._steps, self._return = 1, 0.0
        return self.environment.env_start()

    def RL_env_step(self, action: Action) -> Transition:
        """The environment's half of `RL_step`, with the counting."""
        transition = self.environment.env_step(action)
        self._return += transition.r
        if transition.terminal:
            self._episodes += 1
        else:
            self._steps += 1
        return transition

    def RL_agent_start(self, observation: Observation) -> Action:
        """The agent's half of `RL_start`."""
        self._action = self.agent.agent_start(observation)
        return self._action

    def RL_agent_step(self, reward: float, observation: Observation) -> Action:
        """The agent's half of `RL_step`."""
        self._action = self.agent.agent_step(reward, observation)
        return self._action

    def RL_agent_end(self, reward: float) -> None:
        """The agent's half of a terminal `RL_step`."""
        self.agent.agent_end(reward)
