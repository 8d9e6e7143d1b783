"""The frames of an agent's start, step and end, sent and answered without Python.

The kernels know only the usual frames, whose shapes the task spec declares. On anything else, a
signal or a lost peer included, they hand their bytes to the `Connection`, which deals with it as
it does for any caller. So the wire, the faults and their messages are the same on both paths.
"""

import contextlib
import ctypes
import math
import select
import struct
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from rlglue_bridge.compiled.agent import END, START, STEP, AgentKernels, CompiledAgent, checked_call
from rlglue_bridge.compiled.binding import Binding, address_of, call_back
from rlglue_bridge.compiled.kernels import entry_point, kernel
from rlglue_bridge.compiled.state import Floats, Ints, State
from rlglue_bridge.compiled.vectors import Vector
from rlglue_bridge.errors import IllegalAction, PeerError, ProtocolError
from rlglue_bridge.taskspec import Space, TaskSpec
from rlglue_bridge.values import Action
from rlglue_bridge.wire.codec import Payload, read_value
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import MAX_FRAME_BYTES, Connection

Bytes = Annotated[NDArray[np.uint8], 1]
_START, _STEP, _END = int(Code.agent_start), int(Code.agent_step), int(Code.agent_end)
_HEADER, _COUNTS, _REWARD = 8, 12, 8  # bytes
# The C library's functions, for kernels. Pointers are passed as integers.
_TRANSFER = types.intp(types.intc, types.uintp, types.uintp, types.intc)
send, recv = types.ExternalFunction("send", _TRANSFER), types.ExternalFunction("recv", _TRANSFER)
poll = types.ExternalFunction("poll", types.intc(types.uintp, types.uintp, types.intc))


class Channel(State):
    """One end of a connection, as kernels see it."""

    descriptor: int
    readable: Bytes  # a `struct pollfd`
    inbox: Bytes
    outbox: Bytes
    observation_ints: int
    action_ints: int
    ending: Ints  # `Connection.ending`; empty unless agent_end travels with the next request
    received: int = 0  # bytes in the inbox
    queued: int = 0  # bytes in the outbox
    sent: int = 0  # of those
    fallback: int = 0  # the address of the core's Python function for an unusual reply
    is_behind: bool = False  # the connection holds bytes that come before any in the socket


def _value_size(space: Space) -> int:
    return _COUNTS + 4 * space.int_count + 8 * space.double_count


def _channel(connection: Connection, spec: TaskSpec) -> Channel:
    room = 2 * (_HEADER + _REWARD) + max(map(_value_size, (spec.observations, spec.actions)))
    return Channel(
        descriptor=(descriptor := connection.socket.fileno()),
        readable=np.frombuffer(bytearray(struct.pack("ihh", descriptor, select.POLLIN, 0)), "u1"),
        inbox=np.zeros(room, np.uint8),
        outbox=np.zeros(room, np.uint8),
        observation_ints=spec.observations.int_count,
        action_ints=spec.actions.int_count,
        ending=np.frombuffer(connection.ending or bytearray(), np.int64),
    )


def suits_kernels(spec: TaskSpec) -> bool:
    """Whether the task's values are numbers alone, of a size that the wire allows."""
    spaces = (spec.observations, spec.actions)
    return all(
        s.size and not s.chars and _value_size(s) + _REWARD <= MAX_FRAME_BYTES for s in spaces
    )


@kernel
def _put(channel: Channel, bits: int, size: int) -> None:
    """Queue the low `size` bytes of `bits`, highest first."""
    at = channel.queued
    for byte in range(size):
        channel.outbox[at + byte] = bits >> 8 * (size - 1 - byte)
    channel.queued = at + size


@kernel
def _get(channel: Channel, at: int, size: int) -> int:
    """The signed number in `size` bytes of the inbox."""
    bits = np.int64(np.int8(channel.inbox[at]))
    for byte in range(1, size):
        bits = bits << 8 | channel.inbox[at + byte]
    return int(bits)


@kernel
def _put_double(channel: Channel, number: float) -> None:
    _put(channel, np.float64(number).view(np.int64), 8)  # type: ignore[arg-type]


@kernel
def _get_double(channel: Channel, at: int) -> float:
    return float(np.int64(_get(channel, at, 8)).view(np.float64))


@kernel
def _put_pair(channel: Channel, first: int, second: int) -> None:
    _put(channel, first << 32 | second, _HEADER)


@kernel
def _put_value(channel: Channel, numbers: Floats, ints: int) -> None:
    _put_pair(channel, ints, len(numbers) - ints)
    _put(channel, 0, 4)
    for part in range(ints):  # one that does not fit becomes the lowest, as in NumPy's cast
        _put(channel, int(numbers[part]) if abs(numbers[part]) < 2**31 else -(2**31), 4)
    for part in range(ints, len(numbers)):
        _put_double(channel, numbers[part])


@kernel
def _fill(channel: Channel, size: int) -> bool:
    """Wait until the inbox holds `size` bytes. False if the socket gives an end or an error."""
    while channel.received < size:
        # Linux wakes a `recv` on a Unix socket in vain whenever the peer reads. `poll` sleeps on.
        if poll(channel.readable.ctypes.data, 1, -1) < 0:
            return False
        free = len(channel.inbox) - channel.received
        count = recv(channel.descriptor, channel.inbox.ctypes.data + channel.received, free, 0)
        if count <= 0:
            return False
        channel.received += count
    return True


@kernel
def _has_frame(channel: Channel, at: int, code: int, size: int) -> bool:
    """Whether the frame at `at` has this code and size. If so, wait for the whole of it."""
    is_there = _fill(channel, at + _HEADER) and _get(channel, at, _HEADER) == code << 32 | size
    return is_there and _fill(channel, at + _HEADER + size)


@kernel
def _get_value(channel: Channel, at: int, numbers: Floats, ints: int) -> bool:
    """Read the value at `at` into `numbers`, if it has their shape."""
    if _get(channel, at, 8) != ints << 32 | len(numbers) - ints or _get(channel, at + 8, 4):
        return False
    for part in range(ints):
        numbers[part] = _get(channel, at + _COUNTS + 4 * part, 4)
    for part in range(ints, len(numbers)):
        numbers[part] = _get_double(channel, at + _COUNTS + 8 * part - 4 * ints)
    return True


@kernel
def _flush(channel: Channel) -> bool:
    """Send the outbox. False if some of it is left."""
    count = send(channel.descriptor, channel.outbox.ctypes.data, channel.queued, 0)
    if count < channel.queued:
        channel.sent = max(count, 0)
        return False
    channel.queued = 0
    return True


def _hand_over(channel: Channel, connection: Connection) -> None:
    """Finish any sending, and give the connection what has been received."""
    with contextlib.suppress(OSError):  # the next receive reports it
        connection.socket.sendall(channel.outbox[channel.sent : channel.queued].data)
    connection.unread += channel.inbox[: channel.received].tobytes()
    channel.received = channel.queued = channel.sent = 0


@kernel
def _ask(channel: Channel, code: int, reward: float, observation: Floats, action: Floats) -> None:
    ints, action_ints = channel.observation_ints, channel.action_ints
    has_end = channel.queued > 0
    if has_end:
        channel.ending[0] = 1
    has_reward = code == _STEP
    _put_pair(channel, code, has_reward * _REWARD + _COUNTS + 8 * len(observation) - 4 * ints)
    if has_reward:
        _put_double(channel, reward)
    _put_value(channel, observation, ints)
    at, size = has_end * _HEADER, _COUNTS + 8 * len(action) - 4 * action_ints
    is_usual = (
        _flush(channel)
        and not channel.is_behind
        and (not has_end or _has_frame(channel, 0, _END, 0))
        and _has_frame(channel, at, code, size)
        and channel.received == at + _HEADER + size
        and _get_value(channel, at + _HEADER, action, action_ints)
    )
    _finish(channel, code, is_usual)


@kernel
def _finish(channel: Channel, code: int, is_usual: bool) -> None:
    if is_usual:
        channel.received = 0
    elif not call_back(channel.fallback, code):
        raise PeerError("see RemoteKernels.fault")


@kernel
def _start(channel: Channel, observation: Floats, action: Floats) -> None:
    _ask(channel, _START, 0.0, observation, action)


@kernel
def _step(channel: Channel, reward: float, observation: Floats, action: Floats) -> None:
    _ask(channel, _STEP, reward, observation, action)


@kernel
def _end(channel: Channel, reward: float) -> None:
    _put_pair(channel, _END, _REWARD)
    _put_double(channel, reward)
    if not len(channel.ending):
        is_usual = _flush(channel) and not channel.is_behind and _has_frame(channel, 0, _END, 0)
        _finish(channel, _END, is_usual and channel.received == _HEADER)


class RemoteKernels:
    """An agent at the far end of a connection, as three kernels. Use them in a `with` block."""

    kernels = AgentKernels(_start, _step, _end)

    def __init__(
        self, connection: Connection, spec: TaskSpec, check: Callable[[Action], object]
    ) -> None:
        """`check` raises IllegalAction for an action of another shape that will not do."""
        self._connection, self._check = connection, check
        self.state, self.action = _channel(connection, spec), Vector(spec.actions, is_action=True)
        self.refusal: IllegalAction | None = None  # why the action has been filled with NaN
        self.fault: BaseException | None = None
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(self._fall_back)
        self.state.fallback = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def __enter__(self) -> "RemoteKernels":
        held, self._connection.held = self._connection.held, b""
        self.state.outbox[: len(held)], self.state.queued = list(held), len(held)
        self.state.is_behind = bool(self._connection.unread)
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.held = self.state.outbox[: self.state.queued].tobytes()
        del self._callback  # which refers back to this object
        if self.fault:
            raise self.fault from None

    def _fall_back(self, code: int) -> bool:
        connection = self._connection
        try:
            connection.outstanding = (code,)
            _hand_over(self.state, connection)
            reply = connection.reply(code)
            self.state.is_behind = bool(connection.unread)
            if code != _END:
                self._take_action(code, reply)
        except BaseException as fault:  # it cannot pass through machine code
            self.fault = fault
        return self.fault is None

    def _take_action(self, code: int, reply: Payload) -> None:
        try:
            self._check(action := read_value(reply))
            self.action.load(action)
        except ProtocolError as error:
            raise self._connection.malformed(code, error) from None
        except IllegalAction as refusal:  # which counts only if the episode goes on
            self.refusal, self.action.numbers[:] = refusal, math.nan


@kernel(nogil=True)
def _answer(channel: Channel, agent: Binding) -> None:
    """Answer usual frames until another comes, and leave that in the inbox."""
    observation, ints = agent.observation, channel.observation_ints
    size = _COUNTS + 8 * len(observation) - 4 * ints
    while _fill(channel, _HEADER):
        code = _get(channel, 0, 4)
        call = STEP if code == _STEP else START if code == _START else END
        at = _HEADER + (call != START) * _REWARD
        end = at + (call != END) * size
        if not _has_frame(channel, 0, _END if call == END else code, end - _HEADER):
            return
        if call != END and not _get_value(channel, at, observation, ints):
            return
        if not checked_call(agent, call, 0.0 if call == START else _get_double(channel, _HEADER)):
            return
        channel.received -= end
        for byte in range(channel.received):
            channel.inbox[byte] = channel.inbox[end + byte]
        if call == END:
            _put_pair(channel, _END, 0)
            if len(channel.ending):
                channel.ending[0] = 0
                continue
        else:
            _put_pair(channel, code, _COUNTS + 8 * len(agent.action) - 4 * channel.action_ints)
            _put_value(channel, agent.action, channel.action_ints)
        if not _flush(channel):
            return


def load_kernels() -> Callable[[Channel, Binding], None]:
    """Compile or load both sides' kernels, and return the agent's."""
    list(map(address_of, RemoteKernels.kernels, AgentKernels.signatures(Channel)))
    return entry_point(_answer, (Channel._numba_type_, Binding._numba_type_))


def answering_steps(
    agent: CompiledAgent[Any, Any], connection: Connection
) -> Callable[[], tuple[int, Payload]]:
    """A `receive` for `answer_requests`, which answers the agent's usual frames by itself."""
    answer = load_kernels()

    def receive() -> tuple[int, Payload]:
        spec = agent.spec
        if spec and not (connection.unread or connection.held) and suits_kernels(spec):
            answer(channel := _channel(connection, spec), agent.binding)
            _hand_over(channel, connection)
        return connection.receive()

    return receive
