"""The limit of a socket step: a compiled loop that moves a step's bytes and does nothing else."""

import contextlib
import os
import select
import socket
import struct
import time

import numpy as np

from polyglue.experiments.runner.worker.pinning import pinned_with
from rlglue_bridge.compiled import kernel
from rlglue_bridge.compiled.frames import Bytes, poll, recv, send

_REPLY_BYTES, _WAIT_ALL = 24, int(socket.MSG_WAITALL)  # a frame with one int


@kernel
def _bounce(stream: int, readable: Bytes, data: Bytes, sent: int, due: int, trips: int) -> None:
    """Receive `due` bytes and send `sent`, so many times."""
    for _ in range(trips):
        if len(readable):
            poll(readable.ctypes.data, 1, -1)
        recv(stream, data.ctypes.data, due, _WAIT_ALL)
        send(stream, data.ctypes.data, sent, 0)


def _pair(is_unix: bool) -> tuple[socket.socket, socket.socket]:
    if is_unix:
        return socket.socketpair()
    with socket.create_server(("127.0.0.1", 0)) as server:
        ends = socket.create_connection(server.getsockname()), server.accept()[0]
    for end in ends:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ends


def echo_seconds(doubles: int, trips: int, as_in_run: bool = True) -> float:
    """A round trip on a Unix socket and one processor, or on TCP and left to the scheduler."""
    data, (ours, theirs) = np.zeros(28 + 8 * doubles, np.uint8), _pair(as_in_run)

    def bounce(end: socket.socket, sent: int, due: int, count: int) -> None:
        # On a Unix socket, waiting in `poll` is the faster way.
        readable = struct.pack("ihh", end.fileno(), select.POLLIN, 0) * as_in_run
        _bounce(end.fileno(), np.frombuffer(bytearray(readable), "u1"), data, sent, due, count)

    bounce(ours, 0, 0, 0)  # loads the kernel
    with ours, theirs:
        if not (child := os.fork()):
            ours.close()
            bounce(theirs, _REPLY_BYTES, len(data), trips + 1)
            os._exit(0)
        with pinned_with(child) if as_in_run else contextlib.nullcontext():
            start = time.perf_counter()
            ours.sendall(data.data)
            bounce(ours, len(data), _REPLY_BYTES, trips)
            seconds = time.perf_counter() - start
        os.waitpid(child, 0)
    return seconds / trips
