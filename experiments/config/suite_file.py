"""Suite files: an organiser's MDPs, in TOML."""

import json
import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from polyglue.experiments.cells import Mdp
from polyglue.experiments.config.parsing import Text, parse_bytes, parse_count, parse_seconds
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.settings import convert, setting_name

MAX_BYTES = 2**22
# The terms on which an MDP is played, which a suite file or a run may set, and how each is read.
_TERMS: dict[str, Callable[[str, object], float]] = {
    "steps": parse_count,
    "episode_limit": partial(parse_count, low=0),
    "evaluate": partial(parse_count, low=0, high=1_000_000),
    "cpu_limit": parse_seconds,
    "memory_limit": parse_bytes,
}
MDP_KEYS = ("name", "env", "random", "best", *_TERMS)  # any other is a setting of the environment


class _Spelt(float):
    """A float that remembers its text, since a count written as 200.000 is ambiguous."""

    def __init__(self, text: str) -> None:
        self.text = text


def read_suite(path: Path, find_environment: Callable[[str], Mdp]) -> list[Mdp]:
    """The file's MDPs. `find_environment` gives the MDP that an `env` value names."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PolyglueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        shared = _folded(tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=_Spelt))
        tables = shared.pop("mdp", [])
        for key in shared.keys() - _TERMS.keys():
            raise unknown("key", key, (*_TERMS, "mdp"))
        tables = [tables] if isinstance(tables, dict) else tables
        if not (isinstance(tables, list) and tables and all(isinstance(t, dict) for t in tables)):
            raise PolyglueError("it needs an [[mdp]] table for each MDP")
        mdps: dict[str, Mdp] = {}
        for table in tables:
            mdp = _read_mdp(shared | _folded(table), find_environment)
            if mdps.setdefault(mdp.name, mdp) is not mdp:
                raise PolyglueError(f"two MDPs are named {mdp.name!r}")
        return list(mdps.values())
    except UnicodeDecodeError:
        raise PolyglueError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise PolyglueError(f"{path}: it is nested too deeply") from None
    except (PolyglueError, ValueError) as error:
        raise PolyglueError(f"{path}: {error}") from None


def _folded(table: dict[str, Any]) -> dict[str, Any]:
    """The file's own keys lose their letter case. A setting's is the environment's affair."""
    folded: dict[str, Any] = {}
    seen = set()
    for key, value in table.items():
        if (name := setting_name(key)) in seen:
            raise PolyglueError(f"{name!r} is written in two ways; spell it the same throughout")
        seen.add(name)
        folded[name if name in (*MDP_KEYS, "mdp") else key] = value
    return folded


def _read_mdp(table: dict[str, Any], find_environment: Callable[[str], Mdp]) -> Mdp:
    if not isinstance(table.get("env"), str):
        keys = ", ".join(table) or "none"
        raise PolyglueError(f'each [[mdp]] needs env = "...", and one has the keys: {keys}')
    base = find_environment(table["env"].strip())
    settings = {
        key: Text(value) if isinstance(value, str) else value
        for key, value in json.loads(json.dumps(table, default=str)).items()  # dates become text
        if key not in MDP_KEYS
    }
    name = str(table.get("name", "")).strip()
    if settings and not name:
        raise PolyglueError(f"an MDP that sets {next(iter(settings))!r} needs a name of its own")
    mdp = replace(with_settings(base, settings), name=name or base.name, **read_terms(table))
    return replace(mdp, yardstick=_read_yardstick(table))


def _read_yardstick(table: dict[str, Any]) -> list[float] | None:
    if "random" not in table and "best" not in table:
        return None
    if "random" not in table or "best" not in table:
        raise PolyglueError("a yardstick needs both random and best")
    random, best = (convert(key, table[key], float) for key in ("random", "best"))
    if not 0 < best - random < math.inf:
        raise PolyglueError(f"best ({best:g}) must be above random ({random:g}), and both finite")
    return [random, best]


def read_terms(given: Mapping[str, object]) -> dict[str, Any]:
    """The budget and the limits among `given`, checked."""
    return {
        key: read(key, getattr(given[key], "text", given[key]))
        for key, read in _TERMS.items()
        if given.get(key) is not None
    }


def with_settings(mdp: Mdp, settings: dict[str, Any]) -> Mdp:
    """The MDP with further settings. A user's class gets its keywords as they were spelt."""
    if not mdp.target.attribute:
        settings = {setting_name(key): value for key, value in settings.items()}
    return replace(mdp, settings=mdp.settings | settings)
