"""The two ends of the normalised score: the random policy, and the best that planning finds.

Looking a yardstick up needs no numba. `make yardsticks` runs the planners and rewrites the table.
"""

from polyglue.experiments.yardsticks.lookup import Yardstick, task_yardstick, yardstick

__all__ = ["Yardstick", "task_yardstick", "yardstick"]
