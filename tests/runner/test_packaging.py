import configparser

from tests.lab import ROOT

LINKED = ("agents", "environments", "experiments")


def test_setup_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(ROOT).parts).replace("rlglue_bridge.classic", "rlglue")
        for top in (*(f"polyglue/{name}" for name in LINKED), "rlglue_bridge")
        for path in (ROOT / top).rglob("__init__.py")
    }
    assert set(config["options"]["packages"].split()) == found | {"polyglue"}


def test_the_bridge_and_the_runs_own_process_do_without_numba(lab):
    modules = (
        "rlglue.RLGlue, rlglue.agent.AgentLoader, rlglue_bridge.core, polyglue.experiments.api"
    )
    script = f"import sys; sys.modules['numba'] = None; import {modules}"
    lab.python("-c", script).succeeds()


def test_a_missing_extra_says_how_to_install_it(lab):
    (lab.folder / "absent").mkdir()
    hide = "import sys; sys.modules['gymnasium'] = sys.modules['distributed'] = None"
    (lab.folder / "absent" / "sitecustomize.py").write_text(hide)
    lab.variables["PYTHONPATH"] = str(lab.folder / "absent")
    lab.polyglue("run", "gym/CartPole-v1", "-a", "random").fails("pip install", "[gym]")
    cluster = ("--scheduler", "tcp://127.0.0.1:1")
    lab.polyglue("run", "polyathlon/proving5", "-a", "random", *cluster).fails("[cluster]")
