"""An environment to start from: walk to the right-hand end of a corridor.

polyglue run examples/corridor.py:Corridor --agent random --steps 10000
"""

from rlglue_bridge import Action, Environment, Observation, Range, Space, TaskSpec, Transition
from rlglue_bridge.serving import serve_environment


class Corridor(Environment):
    # The constructor's keywords are the settings that a suite file reaches.
    def __init__(self, length: int = 10) -> None:
        self.goal = length - 1

    def env_init(self) -> str:
        # The task spec is all that an agent is told.
        places, moves = Space(ints=(Range(0, self.goal),)), Space(ints=(Range(0, 1),))
        return str(TaskSpec(places, moves, rewards=Range(-1, 0)))

    def env_start(self) -> Observation:
        self.place = 0
        return Observation(ints=[self.place])

    def env_step(self, action: Action) -> Transition:
        self.place = max(self.place + (1 if action.intArray[0] else -1), 0)
        arrived = self.place == self.goal
        return Transition(0.0 if arrived else -1.0, Observation(ints=[self.place]), arrived)


if __name__ == "__main__":
    serve_environment(Corridor())
