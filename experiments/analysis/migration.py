"""Reads a manifest of format version 1 as version 2."""

import os
from typing import Any

from polyglue.experiments.config.parsing import Text, interpreted
from polyglue.experiments.registry import revision_of


def upgrade_manifest(manifest: dict[str, Any]) -> None:
    """Fill in what version 1 left unsaid. Of a user's code, it knew the named file alone."""
    for run in manifest["runs"]:
        run.setdefault("polyglue_version", manifest.get("polyglue_version", "unknown"))
    for definition in (*manifest["agents"].values(), *manifest["mdps"].values()):
        if revision_of(definition["target"]):
            definition["revision"] = 1
        if digest := definition.get("source file"):
            file = definition["target"].rpartition(":")[0].strip()
            definition["sources"] = {os.path.basename(file): digest}
    for label, definition in manifest["agents"].items():
        if "revision" not in definition:  # a user's settings were stored as they were typed
            definition["settings"] = {
                key: interpreted(Text(value)) if isinstance(value, str) else value
                for key, value in definition["settings"].items()
            }
            # With one job, one instance met all of a seed's MDPs.
            runs = (run for run in manifest["runs"] if label in run["agents"] and run["mdps"][1:])
            definition["one_instance"] = any(" --jobs 1 " in f"{run['command']} " for run in runs)
