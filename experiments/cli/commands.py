"""The commands that do a whole job by themselves."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from polyglue.experiments.cells import Kind
from polyglue.experiments.cli import options
from polyglue.experiments.config.run_config import DEFAULT_TIMEOUT, FLAGS, SIGNATURE, RunConfig
from polyglue.experiments.formatting import counted
from polyglue.experiments.tuning import config as tune_config
from rlglue_bridge import Agent, PolyglueError
from rlglue_bridge.errors import notify


def run(**given: Any) -> None:
    """Run agents on MDPs under the proving protocol.

    The same command with the same --out resumes. Repeating a --set key makes an entrant for
    each value.
    """
    from polyglue.experiments.runner.sweep import Sweep

    sweep = Sweep(RunConfig(**{name: value for name, value in given.items() if value is not None}))
    report([sweep.play()])
    if sweep.failures:
        raise PolyglueError(f"{counted(sweep.failures, 'cell')} went wrong")


def tune(**given: Any) -> None:
    """Search an agent's settings, and test the winner on unseen seeds and tasks.

    The same command with the same --out resumes, and may ask for more --trials.
    """
    from polyglue.experiments.report import print_tables
    from polyglue.experiments.tuning.search import Search

    given = {name: value for name, value in given.items() if value is not None}
    tuning = Search(tune_config.TuneConfig(**given)).play()
    print_tables(tuning.results)
    print(f"\n{tuning}")
    notify(f"the report is {tuning.folder / 'test' / 'report.html'}")
    if failed := tuning.results.failed:
        raise PolyglueError(f"{counted(len(failed), 'cell')} of the test went wrong")


vars(run)["__signature__"] = options.signature_for(SIGNATURE, FLAGS)
vars(tune)["__signature__"] = options.signature_for(tune_config.SIGNATURE, tune_config.FLAGS)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results folders.")],
    out: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A page (.html), a figure (.pdf, .svg, .png) or a table (.tex, .md, .csv). "
            "Default: report.html in DIR.",
        ),
    ] = None,
    plot: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="overview (default), curves, aggregate, profiles, settings or metrics.",
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="KIND", help="leaderboard (default) or mdps.")
    ] = None,
    smooth: Annotated[
        float | None, Option(metavar="SHARE", help="Average curves over this share of the budget.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Keep definitions, paths and messages: not for publishing.")
    ] = False,
    feedback: Annotated[
        Path | None, Option(metavar="DIR", help="Write a file here to hand back to each entrant.")
    ] = None,
) -> None:
    """Print the leaderboard, and write a page, figures or tables that are safe to publish."""
    from polyglue.experiments.report import print_tables
    from polyglue.experiments.report.results import check_outputs, load

    name = ("comparison" if folders[1:] else "report") + ("-full" if full else "")
    paths = out or [folders[0] / f"{name}.html"]
    check_outputs(paths, plot, table, smooth)
    results = load(*folders)
    print_tables(results)
    for path in paths:
        results.save(
            path, plot=plot or "overview", table=table or "leaderboard", smooth=smooth, full=full
        )
        notify(f"the report is {path}")
    if feedback:
        files = results.write_feedback(feedback)
        notify(f"{feedback} has feedback for {counted(len(files), 'entrant')}")


def list_names(
    name: Annotated[str | None, Argument(help="An agent, environment, MDP or suite.")] = None,
) -> None:
    """List the agents, suites and MDPs; or the settings of one."""
    from polyglue.experiments.cli.listing import details, overview

    print("\n".join(details(name) if name else overview()))


def replay(
    what: Annotated[str, Argument(metavar="MDP", help="A bundled MDP, or a suite file of one.")],
    agent: options.AgentOption,
    settings: options.Settings = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Default: in a new folder in results/.")
    ] = None,
    load: options.Load = None,
    frozen: options.Frozen = False,
) -> None:
    """Draw an agent's episode, early and late in learning, as an animated GIF."""
    from polyglue.experiments.analysis import store
    from polyglue.experiments.config.loading import make_agent, make_environment, prepare_agent
    from polyglue.experiments.replay import replay as film
    from polyglue.experiments.replay.catalogue import scene_for
    from polyglue.experiments.runner.entrants import validated
    from polyglue.experiments.runner.worker.peers import start_agent
    from rlglue_bridge.remote import RemoteAgent

    config = RunConfig(what, agent, settings=settings, steps=steps, load=load, frozen=frozen)
    entrant, (mdp, *others) = validated(config)
    if others:
        raise PolyglueError(f"{what} has {len(others) + 1} MDPs, and a replay shows one")
    title = f"{entrant.label} on {mdp.name}"
    environment = make_environment(mdp)
    scene_for(environment, mdp.name)  # refuses what cannot be drawn, before a folder is made
    with contextlib.ExitStack() as stack:
        if entrant.target.kind is Kind.COMMAND:
            peer = stack.enter_context(start_agent(entrant, mdp))
            player: Agent = RemoteAgent(peer.connect(config.timeout))
        else:
            player = make_agent(entrant, mdp)
        prepare_agent(player, entrant)
        out = out or store.new_folder(f"replay {title}") / "replay.gif"
        notify(f"playing {mdp.name} before drawing it")
        what_to_film = (player, environment, mdp.steps, seed or 0, mdp.name)
        print(film(*what_to_film, out, title, episode_limit=mdp.episode_limit))


def check(
    agent: options.AgentArgument,
    what: Annotated[
        list[str] | None,
        Option("--mdp", metavar="MDP", help="Where to try it. Default: an event that suits it."),
    ] = None,
    settings: options.Settings = None,
    steps: options.Steps = None,
    cpu_limit: options.CpuLimit = None,
    memory_limit: options.MemoryLimit = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
) -> None:
    """Say in plain words whether an agent or an entry keeps the RL-Glue contract.

    With limits, given here or by a suite file, it also plays the whole budget under them.
    """
    from polyglue.experiments.cli.check import check_agent

    terms = {"steps": steps, "cpu_limit": cpu_limit, "memory_limit": memory_limit}
    if not check_agent(agent, what or [], settings or [], timeout=timeout or 1e9, **terms):
        raise Exit(1)


def new(
    kind: Annotated[str, Argument(metavar="entry|competition")],
    folder: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Default: entry or competition.")
    ] = None,
) -> None:
    """Write a starter entry for a student, or a starter competition for an organiser."""
    from polyglue.experiments.cli.new import write_starter

    print(*write_starter(kind, (folder or Path(kind)).expanduser()), sep="\n")
