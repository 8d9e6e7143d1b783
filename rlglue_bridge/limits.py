"""Sizes past which input is refused, before anything is allocated for it."""

MAX_FRAME_BYTES = 64 * 2**20
MAX_COUNT = 4_000_000  # ints, doubles or chars in one value or space; the C core allows 1,000,000
MAX_TASK_SPEC_CHARS = 2**24
