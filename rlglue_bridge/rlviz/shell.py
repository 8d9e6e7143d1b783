"""RL-Viz's EnvironmentShell, both ways: being one, and driving one."""

import base64
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rlglue_bridge.errors import PeerError, PolyglueError, notify, one_line, unknown
from rlglue_bridge.interfaces import Environment, EnvironmentWrapper
from rlglue_bridge.rlviz import messages
from rlglue_bridge.rlviz.messages import EXPERIMENT, LIST, SHELL, Command, Message, ParameterHolder
from rlglue_bridge.wire.codec import pack_string

_SUCCESS = "SUCCESS:No Message"
_NOT_RL_VIZ = "I only respond to RL-Viz messages!"
_VERSION_QUERY, _VERSION = 4, "1.3"


class Entry(NamedTuple):
    """One line of a shell's catalogue."""

    parameters: ParameterHolder
    make: Callable[[ParameterHolder], Environment]


class EnvironmentShell(EnvironmentWrapper):
    """Passes each call to the entry of its catalogue that is loaded."""

    def __init__(self, catalogue: Mapping[str, Entry]) -> None:
        self._catalogue = catalogue
        self._loaded: Environment | None = None
        self._failure = ""

    @property
    def environment(self) -> Environment:  # type: ignore[override]
        """The loaded entry."""
        if self._loaded is None:
            raise PolyglueError(f"the shell has no MDP loaded{self._failure}")
        return self._loaded

    def env_cleanup(self) -> None:
        if self._loaded:
            self._loaded.env_cleanup()

    def env_message(self, text: str) -> str:
        message = messages.parse_message(text)
        if message and message.to == SHELL:
            return str(self._obey(message))
        if self._loaded and (reply := self._loaded.env_message(text)):
            return reply
        if not message:
            return _NOT_RL_VIZ
        answer = Message(EXPERIMENT, messages.ENVIRONMENT, Command.reply)
        is_query = message.command == _VERSION_QUERY
        return str(answer._replace(value_type=LIST, payload=_VERSION) if is_query else answer)

    def _obey(self, request: Message) -> Message:
        def reply(payload: str, command: int = Command.reply) -> Message:
            return Message(EXPERIMENT, SHELL, command, LIST, payload)

        match request.command:
            case Command.list:
                holders = {name: entry.parameters for name, entry in self._catalogue.items()}
                return reply(messages.catalogue_text(holders))
            case Command.load:
                return reply(self._load(request.payload))
            case Command.unload:
                self._loaded = None
                return Message(EXPERIMENT, SHELL, Command.reply)
            case Command.refresh:
                return reply(_SUCCESS, Command.refresh)
            case Command.task_spec:
                return reply(self._task_spec(request.payload))
        return reply(f"FAILURE:Unknown command {request.command}")

    def _make(self, payload: str) -> Environment:
        name, _, holder = payload.partition(":")
        if name not in self._catalogue:
            raise unknown("entry", name[:80], self._catalogue)
        return self._catalogue[name].make(ParameterHolder.parse(holder.rstrip(":") or "NULL"))

    def _load(self, payload: str) -> str:
        # The 2009 trainers ignore the reply, so a failure must not leave the last MDP in place.
        self._loaded, self._failure = None, ""
        try:
            self._loaded = self._make(payload)
        except PolyglueError as error:
            reason = one_line(error).encode("ascii", "replace").decode()
            self._failure = f": {reason}"
            notify(f"the shell could not load an MDP: {reason}")
            return "FAILURE:" + reason.replace(":", ";").replace("=", " ")
        return _SUCCESS

    def _task_spec(self, payload: str) -> str:
        task_spec = problem = ""
        try:
            task_spec = self._make(payload).env_init()
        except PolyglueError as error:
            problem = one_line(error)
        data = bytes([True, bool(problem)]) + pack_string(task_spec) + pack_string(problem)
        return base64.b64encode(data).decode()


class ShellDriver:
    """Loads MDPs into a shell. It lists first, since an unlisted name kills the original."""

    def __init__(self, send: Callable[[str], str]) -> None:
        """`send` is a core's `RL_env_message`."""
        self._send = send
        self._is_loaded = False
        listing = self._ask(Message(SHELL, EXPERIMENT, Command.list))
        self.catalogue = messages.parse_catalogue(listing)

    def find(self, entry: str) -> str:
        """The listed spelling of an entry. The " - Java" of the 2009 names may be left off."""
        for name in self.catalogue:
            if entry.strip().lower() in (name.lower(), name.lower().removesuffix(" - java")):
                return name
        raise unknown("shell entry", entry, self.catalogue)

    def holder(self, entry: str, values: Mapping[str, object]) -> ParameterHolder:
        """An entry's parameters, with `values` set."""
        holder = ParameterHolder.parse(str(self.catalogue[self.find(entry)]))
        for alias, value in values.items():
            holder.set(alias, value)
        return holder

    def load(self, entry: str, values: Mapping[str, object]) -> None:
        """Load an entry in place of the present one."""
        payload = f"{self.find(entry)}:{self.holder(entry, values)}"
        self.unload()
        reply = self._ask(Message(SHELL, EXPERIMENT, Command.load, messages.STRING, payload))
        if not reply.startswith("SUCCESS"):
            raise PeerError(f"the shell could not load {entry!r}: {reply[:200]}")
        self._is_loaded = True

    def unload(self) -> None:
        """Unload the entry that this driver loaded, if any."""
        if self._is_loaded:
            self._ask(Message(SHELL, EXPERIMENT, Command.unload))
        self._is_loaded = False

    def _ask(self, request: Message) -> str:
        reply = messages.parse_message(text := self._send(str(request)))
        if reply is None or reply.to != EXPERIMENT:
            problem = "has died" if text == str(request) else "is not an RL-Viz shell"
            raise PeerError(f"the environment {problem}: it answered {text!r:.60}")
        return reply.payload
