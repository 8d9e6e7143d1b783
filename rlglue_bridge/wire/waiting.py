"""Waiting for peers without silence: notices, time limits and a watch for those who have gone."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from rlglue_bridge.errors import PeerError, PolyglueError, notify
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, Connection


class Wait:
    """Says what is being waited for, soon and then now and again. A `limit` of 0 never gives up."""

    def __init__(self, limit: float = 0, first_notice: float = 0.5) -> None:
        self._start, self._limit = time.monotonic(), limit
        self._notice_at = self._gap = first_notice
        self._said = ""

    def tick(self, awaited: str) -> None:
        """Give a notice if one is due, or raise PeerError at the limit."""
        waited = time.monotonic() - self._start
        if 0 < self._limit <= waited:
            raise PeerError(f"gave up after {self._limit:g} s of waiting for {awaited}")
        if waited >= self._notice_at or self._said not in ("", awaited):
            notify(f"waiting for {awaited}")
            self._gap = min(max(2 * self._gap, 10), 300)
            self._said, self._notice_at = awaited, waited + self._gap


class CallWatch:
    """Notices a client that has gone, or is slow to answer. A `timeout` of 0 never gives up."""

    def __init__(self, connections: Sequence[Connection], timeout: float) -> None:
        self._connections, self._timeout = connections, timeout
        self._request: tuple[int] | None = None
        self._wait = Wait()

    def check(self) -> None:
        """Raise PeerError for a client that has gone or run out of time."""
        for connection in self._connections:
            if (request := connection.outstanding) is None:
                if connection.is_closed():
                    raise PeerError(f"{connection.peer} closed its connection")
                continue
            if request is not self._request:
                self._request, self._wait = request, Wait(self._timeout, first_notice=3)
            name = connection.socket.getsockname()  # a Unix socket has no port
            where = f" on port {name[1]}" if isinstance(name, tuple) else ""
            self._wait.tick(f"{connection.peer} to answer {connection.asked}{where}")


@contextlib.contextmanager
def watching(check: Callable[[], None], *connections: Connection) -> Iterator[None]:
    """Run `check` in the background, five times a second, while the body blocks on `connections`.

    A PeerError from it wakes the body, and is raised in place of what the body then meets.
    """
    done, faults = threading.Event(), []

    def watch() -> None:
        try:
            while not done.wait(0.2):
                check()
        except PeerError as fault:
            faults.append(fault)
        # Reading first, so that the peers can still be told to stop. A blocked send needs both.
        for direction in (socket.SHUT_RD, socket.SHUT_RDWR):
            for connection in connections if not done.is_set() else ():
                with contextlib.suppress(OSError):
                    connection.socket.shutdown(direction)
            done.wait(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except PeerError:
        if not faults:
            raise
    finally:
        done.set()
        watcher.join()
    if faults:
        raise faults[0]


def announcing(
    connection: Connection, awaited: str, limit: float
) -> contextlib.AbstractContextManager[None]:
    """Say what the body is waiting for, should it take long."""
    wait = Wait(limit, first_notice=2)
    return watching(lambda: wait.tick(awaited), connection)


def connect(role: Code, address: Address, wait_limit: float = 0) -> Connection:
    """Greet the core at `address`, waiting for it to start if need be."""
    address = address._replace(port=address.port or Address().port)  # as the C codec reads 0
    wait = Wait(wait_limit)
    while True:
        try:
            stream = socket.create_connection(address, timeout=2)
            # TCP lets a socket that is given the port it is calling connect to itself.
            if stream.getsockname() != stream.getpeername():
                break
            stream.close()
        except (socket.gaierror, UnicodeError):
            raise PolyglueError(f"cannot find the host {address.host!r}") from None
        except OSError:
            time.sleep(0.05)
        wait.tick(f"the core on {address}")
    connection = Connection(stream, f"the core on {address}")
    connection.send(role)
    return connection
