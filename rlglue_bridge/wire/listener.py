"""The listening socket: seats one client per role, undisturbed by anyone else who connects."""

import errno
import selectors
import socket
from collections.abc import Callable, Collection
from typing import Self

from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.limits import MAX_FRAME_BYTES
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import HEADER, Address, Link, notify

_MOST_STRANGERS = 64  # connections that have not greeted; past this the oldest is dropped


class Lobby:
    def __init__(self, address: Address) -> None:
        """Listen on `address`. Port 0 takes a free one, which `self.address` then holds."""
        try:
            self._listener = socket.create_server(address, backlog=128)
        except (OSError, TypeError) as error:
            in_use = getattr(error, "errno", 0) == errno.EADDRINUSE
            problem = "it is in use; choose another with --port or RLGLUE_PORT" if in_use else error
            raise PolyglueError(f"cannot listen on {address}: {problem}") from None
        self._listener.setblocking(False)
        self.address = Address(address.host, self._listener.getsockname()[1])
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._strangers: list[Link] = []
        self._seated: dict[Code, Link] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            for link in self._seated.values():
                link.stop(error)
        self.close()

    def close(self) -> None:
        """Stop listening. Seated clients stay connected."""
        for link in self._strangers:
            link.socket.close()
        self._selector.close()
        self._listener.close()

    def admit(
        self, roles: Collection[Code], while_waiting: Callable[[list[Code]], None]
    ) -> dict[Code, Link]:
        """Wait until each role is taken. `while_waiting` gets the missing ones, and may raise."""
        while missing := [role for role in roles if role not in self._seated]:
            while_waiting(missing)
            for key, _ in self._selector.select(0.05):
                if key.data is None:
                    self._accept()
                elif key.data.socket.fileno() >= 0:
                    self._hear(key.data, roles)
        return self._seated

    def _accept(self) -> None:
        try:
            link = Link(self._listener.accept()[0], "a stranger")
        except OSError:  # it left at once
            return
        self._selector.register(link.socket, selectors.EVENT_READ, link)
        self._strangers.append(link)
        if len(self._strangers) > _MOST_STRANGERS:
            self._dismiss(self._strangers[0])

    def _hear(self, link: Link, roles: Collection[Code]) -> None:
        """Keep what arrives: an experiment's first request follows its greeting at once."""
        if link.is_closed() or len(link.unread) > HEADER.size + MAX_FRAME_BYTES:
            if link not in self._strangers:
                notify(f"{link.peer} left before the run began; its place is free again")
            self._dismiss(link)
            return
        link.unread += link.socket.recv(2**22)
        if link not in self._strangers or len(link.unread) < HEADER.size:
            return
        code, size = HEADER.unpack_from(link.unread)
        if size or code not in (Code.experiment, Code.agent, Code.environment):
            self._dismiss(link)
        elif (role := Code(code)) in self._seated or role not in roles:
            notify(f"turned away an extra {role.name} on {self.address}")
            self._dismiss(link, f"it has no place for another {role.name}")
        else:
            link.peer, link.unread = f"the {role.name}", link.unread[HEADER.size :]
            self._strangers.remove(link)
            self._seated[role] = link

    def _dismiss(self, link: Link, reason: str = "") -> None:
        self._selector.unregister(link.socket)
        self._strangers = [other for other in self._strangers if other is not link]
        self._seated = {role: other for role, other in self._seated.items() if other is not link}
        if reason:
            link.stop(PolyglueError(reason))
        link.socket.close()
