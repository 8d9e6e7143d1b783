"""One cell, in the process that is its core: load, prove, evaluate and save."""

import functools
import json
import time
from pathlib import Path

import rlglue_bridge
from polyglue.environments.gymnasium_task import GymnasiumTask
from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import Cell, CellOutput, CellResult
from polyglue.experiments.config.loading import make_agent, make_environment, prepare_agent
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.saved_task import add_task, describe_task
from polyglue.experiments.config.sources import file_stamp
from polyglue.experiments.config.user_code import files_read, seed_globals
from polyglue.experiments.loops.contract import TRUNCATED_MESSAGE
from polyglue.experiments.protocol import agent_report, as_columns, derive_seeds, instruct, prove
from polyglue.experiments.registry import revision_of
from polyglue.experiments.runner.worker.peers import REPORT_MESSAGE, Peer
from rlglue_bridge import Agent, Environment, PolyglueError
from rlglue_bridge.errors import one_line
from rlglue_bridge.remote import RemoteAgent, RemoteEnvironment


def play_cell(
    cell: Cell,
    config: RunConfig,
    activity: Activity,
    agent_peer: Peer | None = None,
    task_peer: Peer | None = None,
    is_new: bool = True,
) -> CellOutput:
    """An agent or a task that has no peer is loaded into this process."""
    entrant, mdp = cell.entrant, cell.mdp
    agent, environment, cpu_seconds = _open(cell, activity, agent_peer, task_peer)
    if is_new:
        prepare_agent(agent, entrant)
    if entrant.is_loop and isinstance(environment, GymnasiumTask):
        environment.on_truncation = functools.partial(agent.agent_message, TRUNCATED_MESSAGE)
    reporter = functools.partial(agent_report, agent) if hasattr(agent, "report") else None
    if agent_peer and agent_peer.reports:
        reporter = functools.partial(_remote_report, agent)
    reports: list[dict[str, float]] = []
    start, cpu_start = time.perf_counter(), time.process_time()
    outcome = prove(
        agent,
        environment,
        mdp.steps,
        cell.seed,
        mdp.name,
        episode_limit=mdp.episode_limit,
        kept_episodes=config.keep_episodes,
        evaluate=mdp.evaluate,
        activity=activity,
        unseeded=cell.unseeded,
        on_bin=(lambda: reports.append(as_columns(reporter(), "agent"))) if reporter else None,
    )
    elapsed = time.perf_counter() - start
    output = CellOutput(result := CellResult(*cell.key, mdp.steps))
    outcome.enter_into(output, mdp)
    result.seconds, result.final_return = elapsed - outcome.evaluation_seconds, outcome.final_return
    if mdp.evaluate and outcome.final_return is None:
        result.error = "the agent was not evaluated, since it did not answer `freeze` with `ok`"
    agents_share = 1 - outcome.environment_seconds / elapsed
    result.cpu_seconds = cpu_seconds + (time.process_time() - cpu_start) * agents_share
    _enter_reports(result, reports)
    result.made_with = {
        "polyglue": rlglue_bridge.__version__,
        "agent revision": revision_of(entrant.target.text),
        "task revision": revision_of(mdp.target.text),
    }
    activity.call = Call.agent_message
    if mdp.evaluate and not entrant.frozen and not result.error:
        agent.agent_message("unfreeze")
    if cell.save_to:
        result.error = _save(agent, cell) or result.error
    activity.call = Call.none
    output.files_read = files_read()
    return output


def _open(
    cell: Cell, activity: Activity, agent_peer: Peer | None, task_peer: Peer | None
) -> tuple[Agent, Environment, float]:
    """With the CPU time of loading the agent. A user's side comes last, and so can hide nothing."""
    agent_seed, task_seed = derive_seeds(cell.seed, cell.mdp.name)

    def open_agent() -> tuple[Agent, float]:
        activity.call, start = Call.agent_load, time.process_time()
        if agent_peer:
            return RemoteAgent(agent_peer.connect()), 0.0
        if cell.entrant.target.is_users:
            seed_globals(agent_seed)
        return make_agent(cell.entrant, cell.mdp), time.process_time() - start

    ours = None if cell.entrant.target.is_users else open_agent()
    activity.call = Call.env_load
    if cell.mdp.target.is_users:
        seed_globals(task_seed)
    environment = (
        RemoteEnvironment(task_peer.connect()) if task_peer else make_environment(cell.mdp)
    )
    agent, cpu_seconds = ours or open_agent()
    activity.call = Call.agent_message
    return agent, environment, cpu_seconds


def _remote_report(agent: Agent) -> dict[str, float]:
    return dict(json.loads(agent.agent_message(REPORT_MESSAGE) or "{}"))


def _enter_reports(result: CellResult, reports: list[dict[str, float]]) -> None:
    """An agent's metrics: a curve for each, and its last value as a column."""
    for name in dict.fromkeys(name for report in reports for name in report):
        column = f"agent_{name}" if name in result.report else name
        result.agent_curves[column] = [report.get(name, float("nan")) for report in reports]
        result.report[column] = result.agent_curves[column][-1]


def _save(agent: Agent, cell: Cell) -> str:
    """Why the agent was not saved, if it was not. Its result stands either way."""
    path = cell.save_to
    older = file_stamp(path)
    try:
        instruct(agent, f"save {path}")
        if older and file_stamp(path) == older:
            raise PolyglueError("it answered `ok`, and wrote nothing")
        if not cell.entrant.target.is_users:
            add_task(Path(path), describe_task(cell.mdp, cell.seed, cell.mdp.steps))
    except Exception as error:
        kept = "; the file there is an older one" if older else ""
        return f"the agent was not saved: {one_line(error)}{kept}"
    return ""
