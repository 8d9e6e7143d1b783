"""`polyglue new`: a starter entry for a student, or a starter competition for an organiser."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from rlglue_bridge.errors import PolyglueError, unknown

_TASKS = 13  # as many as the 2009 proving run has
_TERMS = (
    'steps = 200_000\ncpu_limit = "2 min"  # for one entrant on one task\nmemory_limit = "1GB"\n'
)


def write_starter(kind: str, folder: Path) -> list[Path]:
    """Write the files, unless one of them exists. Returns their paths."""
    makers = {"entry": _entry, "competition": _competition}
    if (kind := kind.strip().lower()) not in makers:
        raise unknown("kind of starter", kind, makers)
    files = {folder / name: text for name, text in makers[kind]().items()}
    for path in files:
        if path.exists():
            raise PolyglueError(f"{path} exists already, so nothing was written")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600 if path.name == "hidden.toml" else 0o666)
        path.write_text(text, "utf-8")
    return list(files)


def _template(name: str) -> str:
    return (Path(__file__).with_name("starters") / f"{name}.txt").read_text("utf-8")


def _entry() -> dict[str, str]:
    return {"agent.py": _template("agent.py")}


def _competition() -> dict[str, str]:
    secret = (2**62 + secrets.randbits(62) for _ in range(_TASKS))
    return {
        "Makefile": _template("Makefile"),
        "practice.toml": _suite("Public tasks, for students.", "practice", range(1, _TASKS + 1)),
        "hidden.toml": _suite("Keep this secret: a task's number gives it away.", "task", secret),
        "entries/starter/agent.py": _template("agent.py"),
        ".gitignore": "hidden.toml\nresults/\nfeedback/\n",
    }


def _suite(comment: str, name: str, numbers: Iterable[int]) -> str:
    tables = (
        f'\n[[mdp]]\nname = "{name}{place}"\nenv = "polyathlon/fresh{number}"\n'
        for place, number in enumerate(numbers, start=1)
    )
    return f"# {comment}\n{_TERMS}{''.join(tables)}"
