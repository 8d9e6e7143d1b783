"""A user's task and agent, as they were when the results beside this file were made."""

from rlglue_bridge import Action, Agent, Environment, Observation, Transition


class Pay(Environment):
    def env_init(self):
        print("the task says hello")
        return (
            "VERSION RL-Glue-3.0 PROBLEMTYPE continuing DISCOUNTFACTOR 1 "
            "OBSERVATIONS INTS (0 0) ACTIONS INTS (0 1) REWARDS (0 1) EXTRA"
        )

    def env_start(self):
        return Observation([0])

    def env_step(self, action):
        return Transition(float(action.intArray[0]), Observation([0]), False)


class Ones(Agent):
    def agent_start(self, observation):
        return Action([1])

    def agent_step(self, reward, observation):
        return Action([1])
