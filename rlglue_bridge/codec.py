"""Payloads of the wire protocol: big-endian and unpadded.

Readers take a payload and an offset, and raise ProtocolError unless the item fits exactly.
"""

import functools
import struct
from typing import Any

import numpy as np

from rlglue_bridge.errors import ProtocolError
from rlglue_bridge.limits import MAX_COUNT
from rlglue_bridge.values import Transition, Value

Payload = bytes | memoryview

INT = struct.Struct(">i")
UNSIGNED = struct.Struct(">I")
DOUBLE = struct.Struct(">d")
_OUTCOME = struct.Struct(">id")  # terminal flag, reward
_COUNTS = struct.Struct(">iii")
_WIRE_INT, _WIRE_DOUBLE = np.dtype(">i4"), np.dtype(">f8")
_INT, _DOUBLE = np.dtype(np.int32), np.dtype(np.float64)
_FEW = 24  # up to this many numbers, struct packs faster than NumPy


def read_number(layout: struct.Struct, payload: Payload) -> Any:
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
    if (length := read_number(INT, payload[:4])) != len(payload) - 4:
        raise ProtocolError(f"a string declares {length:,} bytes and has {len(payload) - 4:,}")
    return str(payload[4:], "utf-8", "surrogateescape")


def pack_value(value: Any) -> Payload:
    """A Value's bytes. One that is being relayed, and so is still bytes, passes through."""
    if type(value) is bytes or type(value) is memoryview:
        return value
    try:
        ints, doubles, chars = value.intArray, value.doubleArray, value.charArray
        counts = len(ints), len(doubles), len(chars)
    except (AttributeError, TypeError):
        raise ProtocolError(f"{value!r:.60} is not an action or observation") from None
    if layout := _small_layout(counts):
        try:
            return layout.pack(
                *counts,
                *(ints.tolist() if type(ints) is np.ndarray else ints),
                *(doubles.tolist() if type(doubles) is np.ndarray else doubles),
            )
        except struct.error:
            pass  # whole floats among the ints, or a fault that is named below
    _check_counts(counts)
    parts = _pack_numbers(ints, _WIRE_INT), _pack_numbers(doubles, _WIRE_DOUBLE), _pack_chars(chars)
    return b"".join((_COUNTS.pack(*counts), *parts))


@functools.lru_cache(maxsize=256)
def _small_layout(counts: tuple[int, int, int]) -> struct.Struct | None:
    ints, doubles, chars = counts
    return None if chars or ints + doubles > _FEW else struct.Struct(f">{3 + ints}i{doubles}d")


def _pack_numbers(numbers: Any, dtype: np.dtype[Any]) -> Any:
    try:
        given = np.asarray(numbers)
        if given.size != len(numbers) or given.dtype.kind not in "biuf":
            raise ValueError
        with np.errstate(invalid="ignore"):
            packed = given.astype(dtype, order="C")
        if dtype is _WIRE_INT and not (given.dtype == _INT or (packed == given).all()):
            raise ValueError
    except ValueError:
        name, kind = ("intArray", "32-bit ints") if dtype is _WIRE_INT else ("doubleArray", "reals")
        raise ProtocolError(f"{name} must be a flat sequence of {kind}: {numbers!r:.60}") from None
    return packed


def _pack_chars(chars: Any) -> bytes:
    """An empty item is NUL, as the classic codec prefills it."""
    if isinstance(chars, bytes | bytearray):
        return bytes(chars)
    try:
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
    return offset + _shape(bytes(payload[offset : offset + 12]))[3]


def relay_value(payload: Payload, offset: int = 0) -> Any:
    """The value at `offset`, checked but left as bytes, for a core that only passes it on."""
    if (end := value_end(payload, offset)) != len(payload):
        raise _misfit(end - offset, len(payload) - offset)
    return payload[offset:]


def read_value(payload: Payload, offset: int = 0) -> Value:
    start = offset + 12
    ints, doubles, chars, size = _shape(bytes(payload[offset:start]))
    if offset + size != len(payload):
        raise _misfit(size, len(payload) - offset)
    return Value(
        np.ndarray(ints, _WIRE_INT, payload, start).astype(_INT) if ints else [],
        np.ndarray(doubles, _WIRE_DOUBLE, payload, start + 4 * ints).astype(_DOUBLE)
        if doubles
        else [],
        list(str(payload[-chars:], "latin-1")) if chars else [],
    )


def pack_transition(transition: Transition) -> bytes:
    try:
        outcome = _OUTCOME.pack(1 if transition.terminal else 0, transition.r)
        return outcome + pack_value(transition.o)
    except (AttributeError, struct.error):
        raise ProtocolError(f"{transition!r:.60} is not a Transition with a reward") from None


def read_transition(payload: Payload, read: Any = read_value) -> Transition:
    """Any terminal flag but 0 ends the episode."""
    observation = read(payload, _OUTCOME.size)
    terminal, reward = _OUTCOME.unpack_from(payload)
    return Transition(reward, observation, terminal != 0)
