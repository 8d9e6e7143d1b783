"""Walled arenas with rectangular blocks. Lengths are in mm, from the bottom left corner."""

import math
from dataclasses import dataclass

from rlglue_bridge.errors import PolyglueError

ROBOT_RADIUS = 27.5
MAX_BLOCKS = 1000

Block = tuple[float, float, float, float]  # left, bottom, right, top


@dataclass(frozen=True)
class Arena:
    """A walled rectangle and the blocks in it."""

    width: float
    height: float
    blocks: tuple[Block, ...]

    def stretched(self, width: float, height: float) -> "Arena":
        """The same layout at another size."""

        def stretch(block: Block) -> Block:
            left, right = (x / self.width * width for x in block[0::2])
            bottom, top = (y / self.height * height for y in block[1::2])
            return left, bottom, right, top

        if (width, height) == (self.width, self.height):
            return self
        return Arena(width, height, tuple(map(stretch, self.blocks)))

    def check(self, start: tuple[float, float]) -> None:
        """Refuse blocks that make no sense, and a start at which the robot does not fit."""
        if len(self.blocks) > MAX_BLOCKS:
            raise PolyglueError(f"at most {MAX_BLOCKS:,} blocks fit, not {len(self.blocks):,}")
        x, y = start
        walls = f"the {self.width:g} by {self.height:g} mm arena"
        misfit = f"the robot (radius {ROBOT_RADIUS} mm) does not fit at start {_text(start)}"
        if min(x, y, self.width - x, self.height - y) < ROBOT_RADIUS:
            raise PolyglueError(f"{misfit}: it must lie wholly inside {walls}")
        for block in self.blocks:
            left, bottom, right, top = block
            if left >= right or bottom >= top:
                raise PolyglueError(
                    f"block {_text(block)} must be [left, bottom, right, top], "
                    "with left < right and bottom < top"
                )
            if left >= self.width or bottom >= self.height:
                raise PolyglueError(f"block {_text(block)} lies outside {walls}")
            gap = math.hypot(max(left - x, 0, x - right), max(bottom - y, 0, y - top))
            if gap < ROBOT_RADIUS:
                where = "too close to" if gap else "inside"
                raise PolyglueError(f"{misfit}: that is {where} block {_text(block)}")


def _text(numbers: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{number:g}' for number in numbers)}]"


ARENAS = {
    "blocks": Arena(
        600,
        600,
        ((120, 120, 200, 200), (390, 130, 480, 190), (130, 390, 190, 480), (400, 400, 480, 480)),
    ),
    # No agent's defaults were tuned in the next two.
    "rooms": Arena(
        800,
        600,
        ((250, 0, 270, 230), (250, 400, 270, 600), (530, 170, 550, 600), (550, 330, 650, 350)),
    ),
    "pillars": Arena(
        700,
        700,
        (
            (130, 140, 170, 180),
            (330, 110, 380, 160),
            (530, 170, 570, 230),
            (150, 340, 210, 380),
            (490, 380, 530, 420),
            (120, 540, 160, 580),
            (320, 510, 360, 570),
            (600, 600, 700, 700),
        ),
    ),
}
