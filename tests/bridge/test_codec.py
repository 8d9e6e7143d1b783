import socket
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlglue_bridge import Value
from rlglue_bridge.errors import PeerError, ProtocolError
from rlglue_bridge.wire import codec
from rlglue_bridge.wire.connection import Connection
from tests.lab import frame, value

parts = st.tuples(
    st.lists(st.integers(-(2**31), 2**31 - 1), max_size=40),
    st.lists(st.floats(), max_size=40),
    st.binary(max_size=3),
)


class Pieces(socket.socket):
    """A socket that hands over its bytes in the given pieces."""

    def __init__(self, pieces):
        super().__init__()
        self.pieces = [piece for piece in pieces if piece]

    def recv(self, size, flags=0):
        piece = self.pieces.pop(0) if self.pieces else b""
        self.pieces[:0] = [piece[size:]] if piece[size:] else []
        return piece[:size]

    def recv_into(self, buffer, size, flags):
        data = self.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def test_a_step_by_hand():
    payload = codec.DOUBLE.pack(-2.0) + codec.pack_value(Value([258], [0.5], "A"))
    counts = "00000001" * 3
    assert payload.hex() == f"c000000000000000{counts}000001023fe000000000000041"


@given(parts, st.booleans())
def test_values_round_trip(parts, as_arrays):
    ints, doubles, chars = parts
    given = (np.array(ints, np.int64), np.array(doubles)) if as_arrays else (ints, doubles)
    data = codec.pack_value(Value(*given, list(chars.decode("latin-1"))))
    assert data == value(*parts)
    assert codec.pack_value(codec.read_value(data)) == codec.relay_value(b"?" + data, 1) == data


@given(st.binary())
def test_any_bytes_pass_through_a_string(data):
    payload = struct.pack(">i", len(data)) + data
    assert codec.pack_string(codec.read_string(payload)) == payload


@given(parts, st.integers(1, 50))
def test_a_value_of_the_wrong_length_is_refused(parts, change):
    data = value(*parts)
    for wrong in (data[:-change], data + bytes(change)):
        for read in (codec.read_value, codec.relay_value):
            with pytest.raises(ProtocolError):
                read(wrong)


@given(parts, st.integers(0, 11), st.integers(1, 255))
def test_a_garbled_count_is_refused(parts, position, flip):
    data = bytearray(value(*parts))
    data[position] ^= flip
    with pytest.raises(ProtocolError):
        codec.read_value(bytes(data))


@given(st.lists(st.binary(max_size=30), min_size=1, max_size=3))
def test_frames_may_be_split_at_any_byte(payloads):
    stream = b"".join(frame(6, payload) for payload in payloads)
    for cut in range(len(stream)):
        with Pieces([stream[:cut], stream[cut:]]) as pieces:
            connection = Connection(pieces, "the peer")
            assert [connection.receive() for _ in payloads] == [
                (6, payload) for payload in payloads
            ]
        with Pieces([stream[:cut]]) as pieces, pytest.raises(PeerError, match="the peer closed"):
            connection = Connection(pieces, "the peer")
            for _ in payloads:
                connection.receive()


@pytest.mark.parametrize("size", [2**31 - 1, 2**26 + 1, -1])
def test_huge_claims_allocate_nothing(size):
    tracemalloc.start()
    with Pieces([struct.pack(">ii", 6, size)]) as pieces, pytest.raises(PeerError, match="limit"):
        Connection(pieces, "the peer").receive()
    with pytest.raises(ProtocolError, match="4,000,000"):
        codec.read_value(struct.pack(">iii", 0, size, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize(
    "bad", [Value([0.5]), Value([2**31]), Value([[1, 2]]), Value([], ["x"]), Value(chars=["ab"]), 3]
)
def test_what_the_wire_cannot_carry_is_refused(bad):
    with pytest.raises(ProtocolError):
        codec.pack_value(bad)


def test_received_arrays_are_fresh_and_empty_ones_are_lists():
    received = codec.read_value(value(doubles=[1.0]))
    received.doubleArray[0] += 1
    assert (received.intArray, received.doubleArray[0], received.charArray) == ([], 2.0, [])
