"""One connection: whole frames in and out, and the name of the peer to blame."""

import contextlib
import os
import socket
import struct
from typing import NamedTuple

import numpy as np

from rlglue_bridge import errors
from rlglue_bridge.errors import PeerError, PolyglueError, ProtocolError, one_line
from rlglue_bridge.settings import convert
from rlglue_bridge.wire.codec import Packed, Payload, pack_string, read_string, size_of
from rlglue_bridge.wire.codes import Code, describe

HEADER = struct.Struct(">ii")  # code, payload length
MAX_FRAME_BYTES = 64 * 2**20
_READ_SIZE = 448  # small enough for Python's own allocator, which is quicker than malloc
_pack_header, _unpack_header = HEADER.pack, HEADER.unpack_from
_TERMINATE, _END = int(Code.terminate), int(Code.agent_end)


class Address(NamedTuple):
    """Where a core listens."""

    host: str = "127.0.0.1"
    port: int = 4096

    def __str__(self) -> str:
        return f"{self.host} port {self.port}"


def address_from(host: str | None = None, port: int | str | None = None) -> Address:
    """What is not given comes from RLGLUE_HOST and RLGLUE_PORT, and then from the defaults."""
    name = "RLGLUE_PORT" if port is None else "the port"
    given = os.environ.get("RLGLUE_PORT", "").strip() if port is None else port
    if not 0 <= (number := convert(name, Address().port if given == "" else given, int)) < 2**16:
        raise PolyglueError(f"{name} must be a number from 0 to 65535, not {given!r}")
    return Address((host or os.environ.get("RLGLUE_HOST", "")).strip() or Address().host, number)


class Closed(PeerError):
    """The peer closed the connection between frames."""

    was_reset = False  # it left a reply unread, or had asked for its death to be told apart


class Connection:
    """Frames over a blocking stream socket.

    Between two processes of ours, `agent_end` and its empty reply each travel with the next frame,
    which saves a round trip. Both then get the same `ending`: one int64 of shared memory, which is
    1 while that call is under way, so that a hang or a crash is still blamed on the right call.
    """

    def __init__(self, stream: socket.socket, peer: str, ending: memoryview | None = None) -> None:
        if stream.family != socket.AF_UNIX:
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.setblocking(True)
        self.socket = stream
        self._send_all, self._receive_some = stream.sendall, stream.recv
        self.peer = peer  # such as "the agent"
        self.ending = ending
        self.held = b""  # a frame that goes out in front of the next
        self.unread = b""
        self._buffer = memoryview(b"")  # reused: fresh pages would cost more than the copying
        self._was_reset = False
        self.outstanding: tuple[int] | None = None  # the unanswered code; a new tuple for each call
        self.answering = 0  # the code of the peer's request that is being served

    def send(self, code: int, payload: Packed = b"") -> None:
        """Send one frame."""
        held, self.held = self.held, b""
        try:
            if type(payload) is bytes and len(payload) <= MAX_FRAME_BYTES:
                self._send_all(held + _pack_header(code, len(payload)) + payload)
                return
            first, *rest = parts = [payload] if isinstance(payload, bytes) else payload
            if (size := size_of(parts)) > MAX_FRAME_BYTES:
                raise ProtocolError(f"a frame has {size:,} bytes; the limit is {MAX_FRAME_BYTES:,}")
            for part in filter(len, (held + _pack_header(code, size) + first, *rest)):
                self._send_all(part)
        except OSError:  # the next receive reports it, after any last words from the peer
            self._was_reset = True

    def receive(self) -> tuple[int, Payload]:
        """The next frame's code and payload. A large payload lasts only until the next call."""
        try:
            data = self.unread or self._receive_some(_READ_SIZE)
            while len(data) < 8:
                if not (more := self._receive_some(_READ_SIZE)):
                    raise self._lost(in_frame=bool(data))
                data += more
            code, size = _unpack_header(data)
            if 0 <= size <= len(data) - 8:
                self.unread = data[8 + size :]
                return code, data[8 : 8 + size]
            self.unread = b""
            return code, self._receive_rest(data[8:], size)
        except OSError:
            self._was_reset = True
            raise self._lost(in_frame=False) from None

    def _receive_rest(self, start: bytes, size: int) -> Payload:
        if not 0 <= size <= MAX_FRAME_BYTES:
            raise PeerError(
                f"{self.peer} announced a frame of {size:,} bytes; the limit is {MAX_FRAME_BYTES:,}"
            )
        if len(self._buffer) < size:
            self._buffer = np.empty(size, np.uint8).data
        payload, filled = self._buffer[:size], len(start)
        payload[:filled] = start
        while filled < size:
            if not (count := self.socket.recv_into(payload[filled:], 0, socket.MSG_WAITALL)):
                raise self._lost(in_frame=True)
            filled += count
        return payload

    def _lost(self, in_frame: bool) -> PeerError:
        during = f" during {self.asked}" if self.outstanding else ""
        if in_frame:
            return PeerError(f"{self.peer} closed its connection in the middle of a frame{during}")
        closed = Closed(f"{self.peer} closed its connection{during}")
        pending_error = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        closed.was_reset = self._was_reset or pending_error != 0
        return closed

    @property
    def asked(self) -> str:
        """The name of the outstanding request."""
        return describe(_END if self.ending and self.ending[0] else (self.outstanding or (0,))[0])

    def call(self, code: int, payload: Packed = b"") -> Payload:
        """Send a request, and wait for its reply."""
        self.outstanding = (code,)
        if self.held and self.ending:
            self.ending[0] = 1
        self.send(code, payload)
        return self.reply(code)

    def hold(self, code: int, payload: bytes = b"") -> None:
        """Keep a frame back, to go out with the next."""
        self.held = _pack_header(code, len(payload)) + payload

    def reply(self, code: int) -> Payload:
        """Wait for the reply to the outstanding request."""
        answered, reply = self.receive()
        if answered != code:
            if answered == _END and self.ending:
                return self.reply(code)
            if answered == _TERMINATE:
                raise self.stop_reason() or PeerError(f"{self.peer} quit during {self.asked}")
            raise PeerError(f"{self.peer} answered {self.asked} with {describe(answered)}")
        self.outstanding = None
        return reply

    def malformed(self, code: int, error: ProtocolError) -> PeerError:
        """The error for a frame of the peer's that cannot be read."""
        return PeerError(f"{self.peer} sent a malformed {describe(code)} frame: {error}")

    def await_data(self) -> None:
        """Block until the peer has sent something."""
        with contextlib.suppress(OSError):
            self.unread = self.unread or self.socket.recv(_READ_SIZE)
        if not self.unread:
            raise self._lost(in_frame=False)

    def is_closed(self) -> bool:
        """Whether the peer has gone. It takes no data, so any thread may ask."""
        try:
            return not self.socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        except OSError:
            self._was_reset = True
            return True

    def stop(self, fault: BaseException | None = None) -> None:
        """Tell the peer to terminate, and close.

        The protocol has no error reply, and the original clients read nothing after a terminate
        frame. So a fault's reason follows in a second one, which only our own clients look for.
        """
        frames = HEADER.pack(_TERMINATE, 0)
        if fault:
            status = fault.status if isinstance(fault, PolyglueError) else "crashed"
            text = pack_string(f"{status} {one_line(fault):.1000}".encode("ascii", "replace"))
            frames += HEADER.pack(_TERMINATE, len(text)) + text
        with contextlib.suppress(OSError):
            self.socket.send(frames, socket.MSG_DONTWAIT)
            self.socket.recv(2**16, socket.MSG_DONTWAIT)  # unread data would make close a reset
        self.socket.close()

    def stop_reason(self) -> PeerError | None:
        """The fault that followed a terminate frame, if one did."""
        with contextlib.suppress(OSError):
            self.unread += self.socket.recv(2**16, socket.MSG_DONTWAIT)
        try:
            status, _, reason = read_string(self.unread[8:]).partition(" ")
        except ProtocolError:
            return None
        fault = PeerError(f"{self.peer} stopped the run: {reason}")
        known = (errors.IllegalAction, errors.IllegalObservation, errors.UnsuitableTask)
        if any(status == kind.status for kind in known):
            fault.status = status
        return fault
