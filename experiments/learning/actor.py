"""A frozen copy of an agent, through which a policy acts without touching the learner."""

import copy
from typing import Any

import numpy as np

from rlglue_bridge import Action, Agent, Observation
from rlglue_bridge.errors import PolyglueError, notify, one_line

_SHARED_BYTES = 2**18  # larger arrays hold what was learned, which a frozen agent only reads


class Actor:
    """It follows one episode at a time, and lasts until the learner is trained again."""

    def __init__(self, learner: Any) -> None:
        shared: list[Any] = []
        if hasattr(learner, "new_generator"):  # a compiled agent
            fields = (getattr(owner, field) for _, owner, field in learner.state.leaves())
            shared = [a for a in fields if isinstance(a, np.ndarray) and a.nbytes > _SHARED_BYTES]
            shared.append(learner.kernels)
        try:
            self.agent: Agent = copy.deepcopy(learner, {id(part): part for part in shared})
        except Exception as error:
            raise PolyglueError(f"a policy needs a copy of its agent: {one_line(error)}") from None
        self.is_frozen = self.agent.agent_message("freeze") == "ok"
        self.is_under_way = False
        if not self.is_frozen:
            notify("the agent does not answer `freeze` with `ok`, so its policy may still explore")

    def act(self, observation: Observation) -> Action:
        """The next action. An agent that cannot freeze gets no steps, from which it would learn."""
        if self.is_under_way:
            return self.agent.agent_step(0.0, observation)
        action, self.is_under_way = self.agent.agent_start(observation), self.is_frozen
        return action
