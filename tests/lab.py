"""Real processes and raw sockets for the tests. The frames here owe nothing to our codec."""

import contextlib
import csv
import os
import re
import socket
import struct
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
ENTRANTS = ROOT / "tests" / "entrants.py"
POLYGLUE = str(Path(sys.executable).with_name("polyglue"))
PATIENCE = 400  # seconds; only a hang reaches it


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Program:
    def __init__(self, command, folder, variables, **options):
        self._files = [folder / f".{uuid.uuid4().hex}.{name}" for name in ("out", "err")]
        with self._files[0].open("w") as out, self._files[1].open("w") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                **options,
            )

    out = property(lambda self: self._files[0].read_text())
    err = property(lambda self: self._files[1].read_text())
    code = property(lambda self: self.process.wait(PATIENCE))

    def says(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.err)
            assert match or not ended, self.err
            return match

        return until(found)

    def succeeds(self):
        assert self.code == 0, self.err
        return self

    def fails(self, *words):
        """It ends with a last line that has the words, and with no traceback."""
        assert self.code > 0, self.err
        assert "Traceback" not in self.err, self.err
        for word in words:
            assert word in self.err.splitlines()[-1], self.err
        return self


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("RLGLUE")}
        self._mark = self.variables["POLYGLUE_TEST"] = uuid.uuid4().hex
        self._programs, self._sockets = [], []

    def start(self, *command, **options):
        self._programs.append(Program(command, self.folder, self.variables, **options))
        return self._programs[-1]

    def polyglue(self, *arguments, **options):
        return self.start(POLYGLUE, *arguments, **options)

    def python(self, *arguments):
        return self.start(sys.executable, *arguments)

    def core(self, *arguments):
        """A core on a free port, which the programs started later connect to."""
        core = self.polyglue("core", "--port", "0", *arguments)
        self.variables["RLGLUE_PORT"] = core.says(r"listening on \S+ port (\d+)")[1]
        return core

    def reserve_port(self):
        """A socket that holds the programs' port, and refuses them unless it is told to listen."""
        holder = socket.socket()
        holder.bind(("127.0.0.1", 0))
        holder.settimeout(PATIENCE)
        self.variables["RLGLUE_PORT"] = str(holder.getsockname()[1])
        self._sockets.append(holder)
        return holder

    def client(self, role=None):
        """A raw connection to the core, which greets it as role 1, 2 or 3 if one is given."""
        address = ("127.0.0.1", int(self.variables["RLGLUE_PORT"]))
        wire = Wire(socket.create_connection(address))
        self._sockets.append(wire.socket)
        if role:
            wire.send(role)
        return wire

    def rows(self, out="out"):
        with (self.folder / out / "summary.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def numbers(self, out="out"):
        return [{k: v for k, v in row.items() if "seconds" not in k} for row in self.rows(out)]

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("POLYGLUE_TEST") == self._mark:
                    found.append(process)
        return found

    def close(self):
        for connection in self._sockets:
            connection.close()
        left = self.survivors()
        deadline = time.monotonic() + 10
        while left and time.monotonic() < deadline:
            time.sleep(0.05)
            left = self.survivors()
        commands = [process.cmdline() for process in left]
        for process in left:
            process.kill()
        assert not commands, "left running"


def frame(code, payload=b""):
    return struct.pack(">ii", code, len(payload)) + payload


def string(text):
    return struct.pack(">i", len(text)) + text


def value(ints=(), doubles=(), chars=b""):
    counts = len(ints), len(doubles), len(chars)
    return struct.pack(f">{3 + len(ints)}i{len(doubles)}d", *counts, *ints, *doubles) + chars


class Wire:
    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection

    def send(self, code, payload=b""):
        self.socket.sendall(frame(code, payload))

    def _read(self, size):
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            assert more, "the peer closed the connection"
            data += more
        return data

    def receive(self):
        code, size = struct.unpack(">ii", self._read(8))
        return code, self._read(size)

    def answer(self, code, payload=b""):
        """Expect a request, reply to it, and return its payload."""
        asked, request = self.receive()
        assert asked == code
        self.send(code, payload)
        return request

    def call(self, code, payload=b""):
        self.send(code, payload)
        answered, reply = self.receive()
        assert answered == code
        return reply
