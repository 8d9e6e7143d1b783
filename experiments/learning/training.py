"""Spends a budget in this process, with a progress bar, until it is gone or Ctrl-C is pressed."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from polyglue.experiments.activity import Activity
from polyglue.experiments.cells import Mdp
from polyglue.experiments.episodes import Outcome
from polyglue.experiments.protocol import prove, runs_on_kernels
from polyglue.experiments.runner.progress import RunProgress
from rlglue_bridge.adapters import StandIn

_REFRESH = 0.25  # seconds
_STEP_METHODS = ("agent_start", "agent_step", "agent_end", "env_start", "env_step")


def _initialised(component: Any, task_spec: str) -> Any:
    """An agent or environment that has had its init, and that the protocol must not reset."""
    # Holding the step methods spares each step a call of __getattr__.
    methods = {name: getattr(component, name) for name in _STEP_METHODS if hasattr(component, name)}
    methods |= dict.fromkeys(("agent_init", "agent_cleanup", "env_cleanup"), lambda *_: None)
    return StandIn(component, methods | {"env_init": lambda: task_spec})


def train(agent: Any, environment: Any, mdp: Mdp, activity: Activity, quiet: bool) -> Outcome:
    """Play an MDP's budget under the proving protocol, with an initialised pair."""

    def play() -> Outcome:
        return prove(
            _initialised(agent, ""),
            _initialised(environment, mdp.task_spec or ""),
            mdp.steps,
            episode_limit=mdp.episode_limit,
            activity=activity,
            unseeded=("agent", "environment"),
        )

    with contextlib.nullcontext() if quiet else _progress(activity, mdp.steps):
        if not (runs_on_kernels(agent) and runs_on_kernels(environment)):
            return play()
        # Python cannot hear Ctrl-C in a thread that is inside the compiled loop.
        with ThreadPoolExecutor(1) as executor:
            try:
                return executor.submit(play).result()
            finally:
                activity.interrupt()


@contextlib.contextmanager
def _progress(activity: Activity, steps: int) -> Iterator[None]:
    done = threading.Event()
    with RunProgress(0, steps) as bar:

        def follow() -> None:
            while not done.wait(_REFRESH):
                bar.update(0, activity.steps)

        (thread := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            bar.update(0, activity.steps)
