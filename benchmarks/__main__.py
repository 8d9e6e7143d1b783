"""`make bench`: every speed benchmark, or those named. `--quick` takes smaller samples."""

import importlib
import sys

from benchmarks.speed.table import show

NAMES = (
    "neighbours",
    "poly_step",
    "sockets",
    "interfaces",
    "policies",
    "runs",
    "fresh_tasks",
    "deep",
)

chosen = [word for word in sys.argv[1:] if word != "--quick"] or NAMES
if not set(chosen) <= set(NAMES):
    sys.exit(f"choose benchmarks from: {' '.join(NAMES)}")
for name in chosen:
    module = importlib.import_module(f"benchmarks.speed.{name}")
    print(f"\n### {name}\n")
    show(module.measure(quick="--quick" in sys.argv))
