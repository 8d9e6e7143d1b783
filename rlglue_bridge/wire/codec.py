"""Payloads of the wire protocol: big-endian and unpadded.

Readers take a payload and an offset, and raise ProtocolError unless the item fits exactly.
"""

import functools
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlglue_bridge.errors import ProtocolError
from rlglue_bridge.values import MAX_COUNT, Transition, Value

Payload = bytes | memoryview  # as received; a large one is a view of the connection's buffer
Packed = bytes | list[Any]  # as sent; a large one is a list of buffers, so that none is copied

INT = struct.Struct(">i")
UNSIGNED = struct.Struct(">I")
DOUBLE = struct.Struct(">d")
_OUTCOME = struct.Struct(">id")  # terminal flag, reward
_COUNTS = struct.Struct(">iii")
_WIRE_INT, _WIRE_DOUBLE = np.dtype(">i4"), np.dtype(">f8")
_INT, _DOUBLE = np.dtype(np.int32), np.dtype(np.float64)
_FEW = 24  # up to this many numbers, struct packs faster than NumPy
_SMALL = 2**14  # bytes up to which joining costs less than a second system call


_ARRAY, _new = np.ndarray, object.__new__  # looked up once: each step comes through here
_LAYOUTS = [
    [struct.Struct(f">{3 + ints}i{doubles}d").pack for doubles in range(_FEW + 1 - ints)]
    for ints in range(_FEW + 1)
]


def read_number(layout: struct.Struct, payload: Payload) -> Any:
    """The one number that fills the payload."""
    if len(payload) != layout.size:
        raise ProtocolError(f"a number of {layout.size} bytes came as {len(payload)}")
    return layout.unpack(payload)[0]


def pack_string(text: str | bytes | None) -> bytes:
    """Bytes that were not UTF-8 when they were read go out unchanged."""
    if not isinstance(text, str | bytes | None):
        raise ProtocolError(f"{text!r:.60} is not a string")
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text or b""
    return INT.pack(len(data)) + data


def read_string(payload: Payload) -> str:
    """The string that fills the payload."""
    if (length := read_number(INT, payload[:4])) != len(payload) - 4:
        raise ProtocolError(f"a string declares {length:,} bytes and has {len(payload) - 4:,}")
    return str(payload[4:], "utf-8", "surrogateescape")


def pack_value(value: Any, prefix: bytes = b"") -> Packed:
    """`prefix` and a Value's bytes. One that is being relayed, and so is bytes, passes through."""
    if type(value) is bytes:
        return prefix + value
    try:
        ints, doubles, chars = value.intArray, value.doubleArray, value.charArray
        counts = int_count, double_count, char_count = len(ints), len(doubles), len(chars)
    except (AttributeError, TypeError):
        if type(value) is memoryview:
            return [prefix, value]
        raise ProtocolError(f"{value!r:.60} is not an action or observation") from None
    if int_count + double_count <= _FEW and not char_count:
        try:
            return prefix + _LAYOUTS[int_count][double_count](
                int_count,
                double_count,
                0,
                *(ints.tolist() if type(ints) is _ARRAY else ints),
                *(doubles.tolist() if type(doubles) is _ARRAY else doubles),
            )
        except struct.error:
            pass  # whole floats among the ints, or a fault that is named below
    _check_counts(counts)
    numbers = _pack_numbers(ints, _WIRE_INT), _pack_numbers(doubles, _WIRE_DOUBLE)
    parts = [prefix + _COUNTS.pack(*counts), *numbers, _pack_chars(chars)]
    return parts if size_of(parts) > _SMALL else joined(parts)


def size_of(parts: list[Any]) -> int:
    """The bytes in a list of buffers."""
    return sum(map(len, parts))


def joined(*packed: Packed) -> bytes:
    """Packed items as one run of bytes."""
    return b"".join(one if isinstance(one, bytes) else b"".join(one) for one in packed)


def _pack_numbers(numbers: Any, dtype: np.dtype[Any]) -> Payload:
    if not len(numbers):
        return b""
    try:
        given = np.asarray(numbers)
        if given.size != len(numbers) or given.dtype.kind not in "biuf":
            raise ValueError
        if dtype is _WIRE_INT and given.dtype != _INT:
            fits = -(2**31) <= given.min() and given.max() < 2**31
            if not fits or (given.dtype.kind == "f" and (given % 1).any()):
                raise ValueError
    except ValueError:
        name, kind = ("intArray", "32-bit ints") if dtype is _WIRE_INT else ("doubleArray", "reals")
        raise ProtocolError(f"{name} must be a flat sequence of {kind}: {numbers!r:.60}") from None
    return given.astype(dtype).reshape(-1).view(np.uint8).data


def _pack_chars(chars: Any) -> bytes:
    """An empty item is NUL, as the classic codec prefills it."""
    if isinstance(chars, bytes | bytearray):
        return bytes(chars)
    try:
        text = "".join(chars) if len(chars) and isinstance(chars[0], str) else ""
        if len(text) == len(chars) and "" not in chars:
            return text.encode("latin-1")
        return bytes(ord(char) if char else 0 for char in chars)
    except (TypeError, ValueError):
        raise ProtocolError(f"charArray must hold one-byte characters: {chars!r:.60}") from None


def _check_counts(counts: tuple[int, ...]) -> None:
    if min(counts) < 0 or max(counts) > MAX_COUNT:
        raise ProtocolError(f"a value has the counts {counts}; each must be 0 to {MAX_COUNT:,}")


@functools.lru_cache(maxsize=256)
def _shape(header: bytes) -> tuple[int, int, int, int]:
    """The counts in a value's first 12 bytes, and the size of the whole value."""
    if len(header) < _COUNTS.size:
        raise ProtocolError("a value is cut short")
    ints, doubles, chars = counts = _COUNTS.unpack(header)
    _check_counts(counts)
    return ints, doubles, chars, 12 + 4 * ints + 8 * doubles + chars


def _misfit(size: int, found: int) -> ProtocolError:
    return ProtocolError(f"a value declares {size:,} bytes and has {found:,}")


def value_end(payload: Payload, offset: int) -> int:
    """Where the value that begins at `offset` ends."""
    return offset + _shape(bytes(payload[offset : offset + 12]))[3]


def relay_value(payload: Payload, offset: int = 0) -> Any:
    """The value at `offset`, checked but left as bytes, for a core that only passes it on."""
    value = payload[offset:]
    header = value[:12]
    if (size := _shape(header if type(header) is bytes else bytes(header))[3]) != len(value):
        raise _misfit(size, len(value))
    return value


def read_value(payload: Payload, offset: int = 0) -> Value:
    """The value that runs from `offset` to the end, in fresh arrays."""
    start = offset + 12
    header = payload[offset:start]
    ints, doubles, chars, size = _shape(header if type(header) is bytes else bytes(header))
    if offset + size != len(payload):
        raise _misfit(size, len(payload) - offset)
    value = _new(Value)
    if ints == 1 and type(payload) is bytes:  # most actions; a copy costs a quarter of a decoding
        value.intArray = _lone_int(payload[start : start + 4]).copy()
    else:
        value.intArray = _ARRAY(ints, _WIRE_INT, payload, start).astype(_INT) if ints else []
    value.doubleArray = (
        _ARRAY(doubles, _WIRE_DOUBLE, payload, start + 4 * ints).astype(_DOUBLE) if doubles else []
    )
    value.charArray = list(str(payload[-chars:], "latin-1")) if chars else []
    return value


@functools.lru_cache(maxsize=4096)
def _lone_int(data: bytes) -> NDArray[np.int32]:
    return np.frombuffer(data, _WIRE_INT).astype(_INT)


def pack_transition(transition: Transition) -> Packed:
    """The terminal flag, the reward and the observation."""
    try:
        outcome = _OUTCOME.pack(1 if transition.terminal else 0, transition.r)
        return pack_value(transition.o, outcome)
    except (AttributeError, struct.error):
        raise ProtocolError(f"{transition!r:.60} is not a Transition with a reward") from None


def read_transition(payload: Payload, read: Any = read_value) -> Transition:
    """Any terminal flag but 0 ends the episode."""
    observation = read(payload, 12)
    terminal, reward = _OUTCOME.unpack_from(payload)
    return Transition(reward, observation, terminal != 0)
