"""The listening socket: admits one client per role, undisturbed by anyone else who connects."""

import errno
import selectors
import socket
from collections.abc import Callable, Collection
from typing import Self

from rlglue_bridge.errors import PolyglueError, notify
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import HEADER, MAX_FRAME_BYTES, Address, Connection

_MOST_PENDING = 64  # connections that have not greeted; past this the oldest is dropped


class Listener:
    """Accepts connections, and reads their greetings."""

    def __init__(self, address: Address) -> None:
        """Listen on `address`. Port 0 takes a free one, which `self.address` then holds."""
        try:
            self._socket = socket.create_server(address, backlog=128)
        except (OSError, TypeError) as error:
            in_use = getattr(error, "errno", 0) == errno.EADDRINUSE
            problem = "it is in use; choose another with --port or RLGLUE_PORT" if in_use else error
            raise PolyglueError(f"cannot listen on {address}: {problem}") from None
        self._socket.setblocking(False)
        self.address = Address(address.host, self._socket.getsockname()[1])
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._pending: list[Connection] = []
        self._clients: dict[Code, Connection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            for connection in self._clients.values():
                connection.stop(error)
        self.close()

    def close(self) -> None:
        """Stop listening. Admitted clients stay connected."""
        for connection in self._pending:
            connection.socket.close()
        self._selector.close()
        self._socket.close()

    def admit(
        self, roles: Collection[Code], while_waiting: Callable[[list[Code]], None]
    ) -> dict[Code, Connection]:
        """Wait until each role is taken. `while_waiting` gets the missing ones, and may raise."""
        while missing := [role for role in roles if role not in self._clients]:
            while_waiting(missing)
            for key, _ in self._selector.select(0.05):
                if key.data is None:
                    self._accept()
                elif key.data.socket.fileno() >= 0:
                    self._read_from(key.data, roles)
        return self._clients

    def _accept(self) -> None:
        try:
            connection = Connection(self._socket.accept()[0], "a new client")
        except OSError:  # it left at once
            return
        self._selector.register(connection.socket, selectors.EVENT_READ, connection)
        self._pending.append(connection)
        if len(self._pending) > _MOST_PENDING:
            self._drop(self._pending[0])

    def _read_from(self, connection: Connection, roles: Collection[Code]) -> None:
        """Keep what arrives: an experiment's first request follows its greeting at once."""
        if connection.is_closed() or len(connection.unread) > HEADER.size + MAX_FRAME_BYTES:
            if connection not in self._pending:
                notify(f"{connection.peer} left before the run began; its place is free again")
            self._drop(connection)
            return
        connection.unread += connection.socket.recv(2**22)
        if connection not in self._pending or len(connection.unread) < HEADER.size:
            return
        code, size = HEADER.unpack_from(connection.unread)
        if size or code not in (Code.experiment, Code.agent, Code.environment):
            self._drop(connection)
        elif (role := Code(code)) in self._clients or role not in roles:
            notify(f"turned away an extra {role.name} on {self.address}")
            self._drop(connection, f"it has no place for another {role.name}")
        else:
            connection.peer, connection.unread = (
                f"the {role.name}",
                connection.unread[HEADER.size :],
            )
            self._pending.remove(connection)
            self._clients[role] = connection

    def _drop(self, connection: Connection, reason: str = "") -> None:
        self._selector.unregister(connection.socket)
        self._pending = [other for other in self._pending if other is not connection]
        self._clients = {
            role: other for role, other in self._clients.items() if other is not connection
        }
        if reason:
            connection.stop(PolyglueError(reason))
        connection.socket.close()
