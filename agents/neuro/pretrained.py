"""What the agent brings from the training MDPs. `polyglue.experiments.pretrain_neuro` writes it."""

import json
from dataclasses import dataclass, fields
from importlib import resources
from typing import Self

import numpy as np

from rlglue_bridge.compiled import Floats2, Floats3
from rlglue_bridge.files import require_version

FORMAT_VERSION = 1
FILE_NAME = "weights.json"


@dataclass(frozen=True)
class Pretrained:
    """A model of the motion and of the cost, a teacher and the tilt limit."""

    motion: Floats3  # (channels, parts, parts + 2): each next part from the parts, the action and 1
    prices: Floats2  # (channels, parts): what the square of each part costs
    teacher: Floats2  # (channels, weights): a network that is safe in any wind
    tilt_limit: float  # the largest length of the attitude's vector part that was survived

    @classmethod
    def shipped(cls) -> Self:
        """The weights that come with the package."""
        return cls.from_json(resources.files(__package__).joinpath(FILE_NAME).read_text("utf-8"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read the text of a weights file."""
        values = json.loads(text)
        require_version(FILE_NAME, values.pop("format_version"), FORMAT_VERSION)
        tilt_limit = values.pop("tilt_limit")
        return cls(tilt_limit=tilt_limit, **{name: np.array(rows) for name, rows in values.items()})

    def to_json(self) -> str:
        """The text of a weights file."""
        lines = [f' "format_version": {FORMAT_VERSION}']
        for field in fields(self):
            rows = json.dumps(np.asarray(getattr(self, field.name)).tolist())
            lines.append(f' "{field.name}": ' + rows.replace("], ", "],\n  "))
        return "{\n" + ",\n".join(lines) + "\n}\n"
