"""RL-Viz messages and parameter holders, by which 2009 trainers load MDPs into a shell."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Self

from rlglue_bridge.errors import PolyglueError, ProtocolError, unknown
from rlglue_bridge.settings import convert

EXPERIMENT, SHELL, ENVIRONMENT = 0, 1, 3  # parties
LIST, STRING, NOTHING = 0, 1, 3  # value types
PARAMETER_TYPES = (int, float, bool, str)  # in the order of their codes

_MESSAGE = re.compile(r"TO=(\d\d?) FROM=(\d\d?) CMD=(\d{1,4}) VALTYPE=(\d) VALS=(.*)", re.DOTALL)


class Command(IntEnum):
    """What a message asks of a shell."""

    reply = 0
    list = 1
    load = 2
    unload = 3
    refresh = 4
    task_spec = 5


class Message(NamedTuple):
    """An RL-Viz message; `str` gives its text."""

    to: int
    sender: int
    command: int
    value_type: int = NOTHING
    payload: str = "NULL"

    def __str__(self) -> str:
        return "TO={:d} FROM={:d} CMD={:d} VALTYPE={:d} VALS={}".format(*self)


def parse_message(text: str) -> Message | None:
    """The message in `text`, or None for any other text."""
    if not (match := _MESSAGE.fullmatch(text)):
        return None
    return Message(int(match[1]), int(match[2]), int(match[3]), int(match[4]), match[5])


@dataclass
class ParameterHolder:
    """Values stay as they were written, so that a holder goes back with only our changes."""

    parameters: dict[str, tuple[int, str]] = field(default_factory=dict)  # name: type code, value
    aliases: list[tuple[str, str]] = field(default_factory=list)  # alias, name; repeats are normal

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a holder's text."""
        holder, tokens = cls(), filter(None, text.strip().split("_"))
        try:
            if (first := next(tokens)) == "NULL":
                return holder
            if first != "PARAMHOLDER":
                raise ValueError
            for _ in range(int(next(tokens))):
                name, kind, value = next(tokens), int(next(tokens)), next(tokens)
                holder.parameters[name] = range(len(PARAMETER_TYPES)).index(kind), value
            for _ in range(int(next(tokens))):
                holder.aliases.append((next(tokens), next(tokens)))
        except (ValueError, StopIteration):
            raise ProtocolError(f"{text!r:.60} is not a parameter holder") from None
        return holder

    def __str__(self) -> str:
        if not self.parameters:
            return "NULL"
        tokens: list[object] = ["PARAMHOLDER", len(self.parameters)]
        for name, (kind, value) in self.parameters.items():
            tokens += [name, kind, value]
        tokens += [len(self.aliases), *(word for pair in self.aliases for word in pair)]
        return "".join(f"{token}_" for token in tokens)

    def name_of(self, alias: str) -> str:
        """The full name of a parameter, in any letter case or by an alias."""
        names = {name: name for name in self.parameters} | dict(self.aliases)
        names = {key: name for key, name in names.items() if name in self.parameters}
        for key, name in names.items():
            if key.lower() == alias.strip().lower():
                return name
        raise unknown("parameter", alias, (key for key in names if not key.startswith("###")))

    def type_of(self, alias: str) -> type:
        """A parameter's declared type."""
        return PARAMETER_TYPES[self.parameters[self.name_of(alias)][0]]

    def get(self, alias: str) -> object:
        """A parameter's value, as its declared type."""
        text = self.parameters[self.name_of(alias)][1]
        text = text.replace("!!COLON!!", ":").replace("!!UNDERSCORE!!", "_")
        return convert(alias, "" if text == "!!NULL!!" else text, self.type_of(alias))

    def set(self, alias: str, value: object) -> None:
        """Change a parameter, if the value suits its type."""
        name, value = self.name_of(alias), convert(alias, value, self.type_of(alias))
        text = str(value).lower() if isinstance(value, bool) else str(value)
        text = text.replace(":", "!!COLON!!").replace("_", "!!UNDERSCORE!!")
        self.parameters[name] = self.parameters[name][0], text or "!!NULL!!"


def catalogue_text(catalogue: dict[str, ParameterHolder]) -> str:
    """A shell's answer to `Command.list`."""
    return f"{len(catalogue)}:" + "".join(f"{name}:{held}:" for name, held in catalogue.items())


def parse_catalogue(text: str) -> dict[str, ParameterHolder]:
    """Each entry's parameters, from the answer to `Command.list`."""
    count, *items = text.removesuffix(":").split(":")
    if count != str(len(items) // 2) or len(items) % 2:
        raise PolyglueError(f"the shell's catalogue is malformed: {text!r:.60}")
    return dict(zip(items[::2], map(ParameterHolder.parse, items[1::2]), strict=True))
