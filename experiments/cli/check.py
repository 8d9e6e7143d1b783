"""`polyglue check`: tries an agent, as a process of its own, on each awkward part of RL-Glue."""

import contextlib
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyglue.experiments.cells import Cell, Entrant, Mdp
from polyglue.experiments.config.loading import make_environment
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.targets import find_agent, find_mdps
from polyglue.experiments.config.user_code import seed_globals
from polyglue.experiments.config.validation import validate_bundled, validate_mdp
from polyglue.experiments.formatting import duration
from polyglue.experiments.monitor import ActionRules, rules_of
from polyglue.experiments.protocol import offer_seed
from polyglue.experiments.runner.entrants import validated
from polyglue.experiments.runner.pool import WorkerPool
from polyglue.experiments.runner.worker.peers import start_agent
from rlglue_bridge import Action, Observation, PolyglueError
from rlglue_bridge.errors import IllegalObservation, ProtocolError, one_line
from rlglue_bridge.glue import Glue
from rlglue_bridge.interfaces import CutOff
from rlglue_bridge.remote import RemoteAgent
from rlglue_bridge.wire.codec import joined, pack_value
from rlglue_bridge.wire.connection import Connection
from rlglue_bridge.wire.waiting import CallWatch, watching

_EVENTS = (
    ["polyathlon/proving2", "polyathlon/proving5"],  # longer episodes, and one-step ones
    ["helicopter/train0"],
    ["khepera/discrete"],
    ["khepera/continuous"],
)
_STEPS = 1000
_SECONDS = 3.0  # a slow agent takes fewer steps
_MESSAGES = ("", "seed 1", "what is your name?", "TO=4 FROM=0 CMD=99 VALTYPE=3 VALS=NULL")
_COMPILE_TIME = 300.0  # seconds allowed to a bundled agent, which may be compiling


class _CheckedAgent(RemoteAgent):
    """Checks every action, even the last of a cut-off episode, and times each step."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.rules: ActionRules | None = None
        self.times: list[float] = []
        self.actions: list[bytes] = []

    def agent_init(self, task_spec: str) -> None:
        self.rules = rules_of(task_spec)
        super().agent_init(task_spec)

    def agent_start(self, observation: Observation) -> Action:
        return self._checked(lambda: RemoteAgent.agent_start(self, observation))

    def agent_step(self, reward: float, observation: Observation) -> Action:
        return self._checked(lambda: RemoteAgent.agent_step(self, reward, observation))

    def _checked(self, call: Callable[[], Action]) -> Action:
        start = time.perf_counter()
        action = call()
        self.times.append(time.perf_counter() - start)
        self.actions.append(joined(pack_value(action)))
        return self.rules.check(action) if self.rules else action


@dataclass
class _Trial:
    entrant: Entrant
    mdps: Sequence[Mdp]
    timeout: float
    doing: str  # the rule being tried

    def findings(self) -> Iterator[str]:
        """Yields each rule that the agent keeps. Raises at the first that it breaks."""
        self.doing = "starts and connects"
        with start_agent(self.entrant, self.mdps[0]) as peer:
            connection = peer.connect(self.timeout)
            yield self.doing
            agent = _CheckedAgent(connection)
            glues = [Glue(agent, make_environment(mdp)) for mdp in self.mdps]
            with watching(CallWatch([connection], self.timeout).check, connection):
                for rule, attempt in self._rules(glues):
                    self.doing = rule
                    attempt()
                    yield self.doing
        mean, slowest = sum(agent.times) / len(agent.times), max(agent.times)
        yield (
            f"takes {duration(mean)} a step over the socket (slowest {duration(slowest)}), so "
            f"{self.mdps[0].steps:,} steps take about {duration(mean * self.mdps[0].steps)}"
        )

    def _rules(self, glues: list[Glue]) -> list[tuple[str, Callable[[], object]]]:
        glue = glues[0]

        def talk() -> None:
            for message in _MESSAGES:
                glue.RL_agent_message(message)

        def cut_off() -> None:
            for limit in (1, 1, 2, 5, 3):
                glue.RL_episode(limit)

        def interrupt() -> None:
            glue.RL_start()
            talk()
            glue.RL_step()

        def leave(other: Glue) -> None:
            other.RL_episode(2)
            other.RL_cleanup()

        def again() -> None:
            for other in (*glues[1:], glue):
                other.RL_init()
                _play(other)
                leave(other)

        return [
            ("answers messages before init, even empty and unknown ones", talk),
            ("accepts the task spec", glue.RL_init),
            ("acts with the shape and range that the task spec declares", lambda: _play(glue)),
            ("starts again after a cut-off episode, which has no agent_end", cut_off),
            ("answers messages in the middle of an episode", interrupt),
            ("cleans up after a cut-off episode", lambda: leave(glue)),
            ("answers messages after cleanup", talk),
            ("plays on after a second init", again),
        ]


def _play(glue: Glue, steps: int = _STEPS) -> None:
    deadline = time.monotonic() + _SECONDS
    glue.RL_start()
    for _ in range(steps):
        try:
            is_over = glue.RL_step()[0].terminal
        except CutOff:
            is_over = True
        if is_over:
            glue.RL_start()
        if time.monotonic() > deadline:
            break


def _default_tasks(agent: str, settings: list[str]) -> list[str]:
    """The event that a bundled agent says it is for."""
    entrant = find_agent(agent, pairs=settings)
    for names in _EVENTS:
        with contextlib.suppress(PolyglueError):
            validate_bundled(entrant, [validate_mdp(mdp) for mdp in find_mdps(names)])
            return names
    return _EVENTS[0]


def _real_run(config: RunConfig, entrant: Entrant, mdps: list[Mdp]) -> Iterator[str]:
    """Whole cells, in workers as `run` has them, on the MDPs that have limits."""
    with WorkerPool(config) as pool:
        for mdp in (mdp for mdp in mdps if mdp.cpu_limit or mdp.memory_limit):
            [output] = pool.play([Cell(entrant, mdp, seed=0)])
            if (result := output.result).status != "ok":
                if result.at_fault == "environment":
                    raise IllegalObservation(result.error)
                print(output.log[-4000:], end="", file=sys.stderr)
                raise PolyglueError(f"{mdp.name} ends in {result.status}: {result.error}")
            used = duration(result.cpu_seconds or 0)
            yield f"plays {mdp.name} within the limits, in {used} of CPU time"


def _opening_actions(entrant: Entrant, mdp: Mdp, timeout: float, most: int) -> list[bytes]:
    """The first actions of a new instance, which gets the same seeds each time."""
    with start_agent(entrant, mdp, seed=1) as peer:
        agent = _CheckedAgent(connection := peer.connect(timeout))
        seed_globals(1)
        glue = Glue(agent, make_environment(mdp))
        with watching(CallWatch([connection], timeout).check, connection):
            offer_seed(glue.RL_env_message, 1)
            glue.RL_agent_message("seed 1")
            glue.RL_init()
            _play(glue, most)
    return agent.actions


def check_agent(agent: str, tasks: list[str], settings: list[str], **conditions: Any) -> bool:
    """Print the findings. True if the agent keeps the contract. `conditions` are as for `run`."""
    # Bad input is no fault of the agent, and is refused here.
    config = RunConfig(tasks or _EVENTS[0], agent, settings=settings, **conditions)
    if not (tasks or config.agents[0].target.is_users):
        config = RunConfig(_default_tasks(agent, settings), agent, settings=settings, **conditions)
    if config.agents[0].target.folder:  # an entry, which a real run plays in a copy
        config.agents = [config.entries.one(Path(agent.strip()).expanduser())]
    entrant, mdps = validated(config)
    for mdp in mdps:  # nor is a task that cannot be played here
        if mdp.task_spec is None:
            fault = "is a program of its own" if mdp.target.command else "fails as it loads"
            raise PolyglueError(f"no agent can be checked on {mdp.name}, which {fault}")
    limit = config.timeout if entrant.target.is_users else max(config.timeout, _COMPILE_TIME)
    trial = _Trial(entrant, mdps, limit, doing="plays the whole budget within the limits")
    print(f"Checking {entrant.label} on {', '.join(mdp.name for mdp in mdps)}", flush=True)
    try:
        for finding in itertools.chain(_real_run(config, entrant, mdps), trial.findings()):
            print(f"  ok      It {finding}.", flush=True)
        trial.doing = "starts again as a new instance"
        first = _opening_actions(entrant, mdps[0], limit, _STEPS)
        second = _opening_actions(entrant, mdps[0], limit, len(first))
    except (IllegalObservation, ProtocolError) as fault:
        raise PolyglueError(f"the task failed, so the agent was not checked: {fault}") from None
    except PolyglueError as fault:
        print(f"  FAILED  A correct agent {trial.doing}.\n          Here, {one_line(fault)}.")
        advice = "" if tasks else " If it is made for another task, name that with --mdp."
        print(f"The agent does not keep the contract.{advice}")
        return False
    if all(ours == theirs for ours, theirs in zip(first, second, strict=False)):
        print("  ok      It repeats its actions when it gets the same seed.")
    else:
        print(
            "  NOTE    It does not repeat with its seed, so its results cannot be reproduced.\n"
            "          Draw from a global generator, or heed the `seed N` message."
        )
    print("The agent keeps the contract.")
    return True
