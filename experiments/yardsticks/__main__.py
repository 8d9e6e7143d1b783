"""`make yardsticks`: plan on every dynamics again, and rewrite the table."""

import json

from polyglue.experiments.yardsticks.lookup import TABLE
from polyglue.experiments.yardsticks.planning import planned_dynamics, table_row
from rlglue_bridge.files import atomic_write


def main() -> None:
    """Write the table with one line for each dynamics, so that a diff shows what moved."""
    lines = []
    for dynamics in planned_dynamics():
        row = table_row(dynamics)
        print(f"{row['best']:10.7f}  {dynamics}", flush=True)
        lines.append(f"{json.dumps(str(dynamics))}: {json.dumps(row)}")
    with atomic_write(TABLE) as file:
        file.write(('{"version": 1, "dynamics": {\n' + ",\n".join(lines) + "\n}}\n").encode())


if __name__ == "__main__":
    main()
