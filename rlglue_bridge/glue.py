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
        task_spec = self.environment.env_init() or ""
        self.agent.agent_init(task_spec)
        self._steps, self._episodes, self._return = 0, 0, 0.0
        return task_spec

    def RL_start(self) -> tuple[Observation, Action]:
        observation = self.RL_env_start()
        return observation, self.RL_agent_start(observation)

    def RL_step(self) -> tuple[Transition, Action]:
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
        self.environment.env_cleanup()
        self.agent.agent_cleanup()

    def RL_return(self) -> float:
        return self._return

    def RL_num_steps(self) -> int:
        return self._steps

    def RL_num_episodes(self) -> int:
        return self._episodes

    def RL_agent_message(self, message: str) -> str:
        return self.agent.agent_message(message) or ""

    def RL_env_message(self, message: str) -> str:
        return self.environment.env_message(message) or ""

    def RL_env_start(self) -> Observation:
        self._steps, self._return = 1, 0.0
        return self.environment.env_start()

    def RL_env_step(self, action: Action) -> Transition:
        transition = self.environment.env_step(action)
        self._return += transition.r
        if transition.terminal:
            self._episodes += 1
        else:
            self._steps += 1
        return transition

    def RL_agent_start(self, observation: Observation) -> Action:
        self._action = self.agent.agent_start(observation)
        return self._action

    def RL_agent_step(self, reward: float, observation: Observation) -> Action:
        self._action = self.agent.agent_step(reward, observation)
        return self._action

    def RL_agent_end(self, reward: float) -> None:
        self.agent.agent_end(reward)
