"""A function that calls `env.step`, as an agent that RL-Glue calls.

The function runs in a greenlet. Each callback switches to it with a transition, and it switches
back with its next action, or with None when it wants a new episode.
"""

import contextlib
import inspect
import secrets
from collections.abc import Callable
from typing import Any

from polyglue.experiments.cells import Mdp
from polyglue.experiments.loops.contract import TRUNCATED_MESSAGE, BudgetSpent
from polyglue.experiments.registry import DEFAULT_STEPS
from rlglue_bridge import Action, Agent, Observation, parse_task_spec
from rlglue_bridge.errors import PolyglueError, missing_extra
from rlglue_bridge.interfaces import following_seed, seed_in

try:
    from greenlet import GreenletExit, getcurrent, greenlet

    from polyglue.experiments.loops.env import LoopEnv, Step
except ModuleNotFoundError:
    raise missing_extra("a function that runs its own loop", "gym") from None


class LoopAgent(Agent):
    """Each init calls the function afresh. What it returns is the policy that `freeze` plays."""

    def __init__(self, loop: Callable[..., Any], settings: dict[str, Any], mdp: Mdp | None) -> None:
        try:
            inspect.signature(loop).bind("env", "steps", "seed", **settings)
        except TypeError as error:
            raise PolyglueError(f"a loop is called with (env, steps, seed), but: {error}") from None
        self._loop, self._settings, self._mdp = loop, settings, mdp
        self._seed: int | None = None
        self._task: Any = None  # the greenlet, while the function runs
        self._policy: Callable[[Any], Any] | None = None
        self._leftover = 0

    def agent_init(self, task_spec: str) -> None:
        """Call the function, and let it run up to its first `reset`."""
        self.agent_cleanup()
        mdp = self._mdp
        own = mdp.spaces if mdp and mdp.task_spec == task_spec else None
        self._env = LoopEnv(parse_task_spec(task_spec), own, self._ask)
        self._limit = (mdp.episode_limit or mdp.own_episode_limit) if mdp else 0
        seed = secrets.randbits(31) if self._seed is None else self._seed % 2**31
        self._seed = following_seed(self._seed)
        self._env.action_space.seed(seed)
        self._action = self._env.encode(self._env.action_space.sample())  # the latest
        self._policy, self._leftover, self._length = None, 0, 0
        self._awaits_step = self._is_last = self._is_spent = self._is_frozen = False
        self._task = greenlet(self._run)
        self._resume(mdp.steps if mdp else DEFAULT_STEPS, seed)

    def agent_start(self, observation: Observation) -> Action:
        """Answer the function's `reset`."""
        if self._awaits_step:  # a cut-off that nothing had announced
            self._resume((None, 0.0, False, True))
        self._length, self._is_last = 1, False
        return self._act((observation, 0.0, False, False))

    def agent_step(self, reward: float, observation: Observation) -> Action:
        """Answer the function's `step`. After a truncation the core ignores the action."""
        self._length += 1
        return self._act((observation, reward, False, self._is_last or self._length == self._limit))

    def agent_end(self, reward: float) -> None:
        """Answer the function's `step` with an ending."""
        if self._task is not None:
            self._resume((None, reward, True, False))

    def agent_cleanup(self) -> None:
        """End the function: first with BudgetSpent, and then by force if it asks for more."""
        if self._task is not None:
            self._is_spent = True
            self._resume(None)
        if (task := self._task) is not None:
            self._task, self._awaits_step = None, False
            task.throw(GreenletExit)

    def agent_message(self, message: str) -> str:
        """`seed N`, and `freeze`, which ends the function and needs a policy from it."""
        if (seed := seed_in(message)) is not None:
            self._seed = seed
        elif message == TRUNCATED_MESSAGE:
            self._is_last = True
        elif message in ("freeze", "unfreeze"):
            self.agent_cleanup()
            self._is_frozen = message == "freeze"
            return "ok" if self._policy else ""
        return ""

    def report(self) -> dict[str, float]:
        """How many steps were played for a function that returned early."""
        return {"leftover_steps": self._leftover} if self._leftover else {}

    def _run(self, steps: int, seed: int) -> None:
        with contextlib.suppress(BudgetSpent):
            result = self._loop(self._env, steps, seed, **self._settings)
            if hasattr(result, "predict"):
                self._policy = lambda seen: result.predict(seen, deterministic=True)[0]
            elif callable(result):
                self._policy = result

    def _ask(self, action: Action | None) -> Step:
        """In the greenlet: wait for the core."""
        step: Step | None = getcurrent().parent.switch(action)
        if step is None:
            raise BudgetSpent("the budget is spent; catch this to return a policy")
        return step

    def _resume(self, *given: Any) -> None:
        action = self._task.switch(*given)
        self._awaits_step = action is not None
        if self._awaits_step:
            self._action = action
        elif self._task.dead:
            self._task = None
            if not (self._length or self._policy or self._is_spent):
                raise PolyglueError("the function returned no policy, and never called env.reset()")

    def _act(self, step: Step) -> Action:
        if self._task is not None:
            self._resume(step)
            if self._task is not None:
                return self._action
        # Libraries round a budget down to whole batches, and the rest must still be played.
        env, self._leftover = self._env, self._leftover + (not self._is_frozen)
        seen = env.decode(step[0] or Observation())
        return env.encode(self._policy(seen) if self._policy else env.action_space.sample())
