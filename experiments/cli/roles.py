"""The four RL-Glue programs, one to a command. Any of them can be swapped for the original."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from polyglue.experiments.cells import Kind, Mdp, Target
from polyglue.experiments.cli import options
from polyglue.experiments.config.parsing import parse_count, parse_pair
from polyglue.experiments.config.suite_file import with_settings
from polyglue.experiments.config.targets import find_agent, find_mdps
from polyglue.experiments.registry import FAMILIES
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.wire.connection import address_from


def core(
    host: options.Host = None,
    port: options.Port = None,
    wait: options.WaitLimit = 0,
    timeout: options.Timeout = 0,
) -> None:
    """Be the core for one run, in place of rl_glue. Port 0 takes a free one."""
    from rlglue_bridge.core import run_core

    run_core(address_from(host, port), wait, timeout)


def agent(
    name: options.AgentArgument,
    settings: options.Settings = None,
    seed: options.Seed = None,
    load: options.Load = None,
    frozen: options.Frozen = False,
    save: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Save the agent when the run ends.")
    ] = None,
    host: options.Host = None,
    port: options.Port = None,
    wait: options.WaitLimit = 0,
) -> None:
    """Be the agent of any core."""
    from polyglue.experiments.config.loading import make_agent, prepare_agent
    from polyglue.experiments.config.user_code import seed_globals
    from polyglue.experiments.protocol import instruct, offer_seed
    from polyglue.experiments.runner.worker.peers import exec_command
    from rlglue_bridge.serving import serve_agent

    address, entrant = address_from(host, port), find_agent(name, load, frozen, settings or ())
    if entrant.target.kind is Kind.COMMAND:
        if settings or load or frozen or save or seed is not None:
            raise PolyglueError("a cmd: agent takes its options in its own command")
        exec_command(entrant.target, address)
    seed_globals(seed)
    served = make_agent(entrant)
    prepare_agent(served, entrant)
    if seed is not None:
        offer_seed(served.agent_message, seed)
    serve_agent(served, address, wait)
    if save:
        instruct(served, f"save {save}")


def env(
    what: Annotated[
        list[str] | None, Argument(metavar="MDP...", help="MDPs, suites or suite files.")
    ] = None,
    settings: options.Settings = None,
    seed: options.Seed = None,
    shell: Annotated[
        bool, Option("--shell", help="Be an RL-Viz shell, from which a trainer loads MDPs.")
    ] = False,
    host: options.Host = None,
    port: options.Port = None,
    wait: options.WaitLimit = 0,
) -> None:
    """Be the environment of any core. Each RL_init moves to the next MDP."""
    from polyglue.experiments.cli.hosting import Rotation, bundled_shell
    from polyglue.experiments.runner.worker.peers import exec_command
    from rlglue_bridge.serving import serve_environment

    address, given = address_from(host, port), dict(map(parse_pair, settings or ()))
    mdps = [mdp for name in what or () for mdp in find_mdps([name])]
    mdps = [with_settings(mdp, given) for mdp in mdps]
    if not (mdps or shell):
        raise PolyglueError("name an MDP, or give --shell; see `polyglue list`")
    if len(mdps) == 1 and mdps[0].target.kind is Kind.COMMAND and not (shell or given):
        exec_command(mdps[0].target, address)
    serve_environment(bundled_shell(mdps, seed) if shell else Rotation(mdps, seed), address, wait)


def experiment(
    what: Annotated[
        list[str] | None,
        Argument(metavar="[MDP...]", help="What the environment serves: gives names and budgets."),
    ] = None,
    inits: Annotated[
        str | None, Option(metavar="N", help="How many MDPs, if they are not named. Default: 1.")
    ] = None,
    steps: options.Steps = None,
    out: options.Out = None,
    episode_limit: options.EpisodeLimit = "0",
    name: Annotated[str, Option(metavar="LABEL", help="What to call the agent.")] = "agent",
    shell: Annotated[
        list[str] | None,
        Option(metavar="ENTRY", help="Load this from an RL-Viz shell. `list` prints its entries."),
    ] = None,
    parameters: Annotated[
        list[str] | None,
        Option("--set", metavar="ALIAS=VALUE", help="A shell parameter, such as whichDomain=0-5."),
    ] = None,
    host: options.Host = None,
    port: options.Port = None,
    wait: options.WaitLimit = 0,
) -> None:
    """Be the experiment of any core, and run the proving protocol."""
    from polyglue.experiments.cli.commands import report
    from polyglue.experiments.cli.experiment import Round, play_rounds, require_unused, shell_rounds
    from rlglue_bridge.remote import RemoteCore
    from rlglue_bridge.rlviz.shell import ShellDriver

    if sum(map(bool, (what, inits, shell))) > 1 or (parameters and not shell):
        raise PolyglueError("give just one of MDP names, --inits and --shell (with its --set)")
    budget = parse_count("steps", steps or FAMILIES["polyathlon"].steps)
    limit = parse_count("the episode limit", episode_limit, low=0)
    mdps = find_mdps(what or (), steps=steps, episode_limit=limit) or [
        Mdp(f"init{number + 1}", Target("remote"), {}, budget, limit)
        for number in range(parse_count("inits", inits or 1, high=100_000))
    ]
    rounds: list[Round] = [(mdp, lambda: None) for mdp in mdps]
    if what and len(mdps) < sum(len(find_mdps([one])) for one in what):
        raise PolyglueError("an MDP is named twice, and results need one name each; use --inits")
    require_unused(out := out and out.expanduser())
    with RemoteCore(address_from(host, port), wait) as connection:
        if shell:
            driver = ShellDriver(connection.RL_env_message)
            if shell == ["list"]:
                for entry, holder in driver.catalogue.items():
                    print(
                        entry, *(f"  {key}" for key in holder.parameters if key[0] != "#"), sep="\n"
                    )
                return
            rounds = shell_rounds(driver, shell, parameters or (), budget, limit)
        folder = play_rounds(connection, rounds, name, out, shlex.join(["polyglue", *sys.argv[1:]]))
    report([folder])
