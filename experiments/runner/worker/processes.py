"""Child processes that cannot outlive their parent, however it ends."""

import atexit
import contextlib
import ctypes
import fcntl
import gc
import io
import os
import resource
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import Pipe
from typing import Any, Generic, TypeVar

import psutil

from polyglue.experiments.exits import print_traceback
from rlglue_bridge.errors import PeerError

T = TypeVar("T")
GRACE = 2.0  # seconds in which a child that has done its work may finish by itself
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes
_SET_CHILD_SUBREAPER = 36  # of Linux's prctl


class ProcessGroup(Generic[T]):
    """A fork of this process that does `work`, and leads a process group of its own."""

    def __init__(self, work: Callable[[], T], output: int = 2) -> None:
        """Whatever it prints goes to the descriptor `output`."""
        self.returncode: int | None = None
        # Of the leader and the children that it waited for, once it has ended:
        self.cpu_seconds, self.peak_memory = 0.0, 0
        self._inherited_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
        self._results, sender = Pipe(duplex=False)
        lifeline, self._lifeline = os.pipe()
        _flush(sys.stdout, sys.stderr)
        self.pid = os.fork()
        if not self.pid:
            try:
                os.close(self._lifeline)
                os.setpgid(0, 0)
                die_with_parent(lifeline)
                _start_afresh(output)
                keep_from_forks(sender)
                result = work()
                sender.send(result)
                _run_exit_handlers()
            except BaseException as error:
                print_traceback(error)
                os._exit(1)
            os._exit(0)
        sender.close()
        os.close(lifeline)

    def result(self, limit: float = float("inf")) -> T:
        """What `work` returned. Raises PeerError if the process ended first, or took too long."""
        deadline = time.monotonic() + limit
        with contextlib.suppress(EOFError, OSError):
            while not self._results.poll(0.1) and self.wait(0) is None:
                if time.monotonic() > deadline:
                    raise PeerError("did not finish")
            if self._results.poll():
                return self._results.recv()  # type: ignore[no-any-return]
        self.end(GRACE)
        raise PeerError(self.fate)

    def wait(self, limit: float) -> int | None:
        """The exit code, or None if the leader still runs after `limit` seconds."""
        start = time.monotonic()
        while self.returncode is None:
            pid, status, used = os.wait4(self.pid, os.WNOHANG)
            if pid:
                self.cpu_seconds = used.ru_utime + used.ru_stime
                self.peak_memory = used.ru_maxrss * _RSS_UNIT - self._inherited_memory
                self.returncode = os.waitstatus_to_exitcode(status)
            elif (waited := time.monotonic() - start) >= limit:
                break
            else:
                time.sleep(min(0.0002 + waited / 4, 0.02))
        return self.returncode

    def end(self, grace: float = 0) -> None:
        """Give the leader `grace` seconds to finish, and then kill the group."""
        if not self._results.closed:
            if self.wait(grace) is None:
                os.kill(self.pid, signal.SIGKILL)  # it may not lead its group yet
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
            self.wait(float("inf"))
            self._results.close()
            os.close(self._lifeline)

    @property
    def fate(self) -> str:
        """How the leader ended."""
        return exit_text(self.returncode or 0)


def exit_text(code: int) -> str:
    """An exit code in words."""
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


def die_with_parent(lifeline: int) -> None:
    """Have Linux kill this process group once the pipe's other end, the parent's, is closed."""
    os.set_inheritable(lifeline, True)
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watch = select.poll()
    watch.register(lifeline, select.POLLIN)
    if watch.poll(0):  # it was closed already
        os._exit(1)
    _adopt_orphans()


def end_all_with_parent(lifeline: int) -> None:
    """As `die_with_parent`, for a process that can first kill descendants that left its group."""

    def watch() -> None:
        os.read(lifeline, 1)
        kill_descendants(os.getpid())
        os._exit(1)

    _adopt_orphans()
    threading.Thread(target=watch, daemon=True).start()


def _adopt_orphans() -> None:
    """They then stay among our descendants, where they can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def keep_from_forks(connection: Any) -> None:
    """A fork that a user's code makes must neither answer for it nor hide its death."""
    os.register_at_fork(after_in_child=connection.close)


def kill_descendants(pid: int) -> None:
    """Kill them whatever group or session they have moved to."""
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.kill()


def kill_children() -> None:
    """Kill and collect every child that this process still has."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                kill_descendants(os.getpid())


def _start_afresh(output: int) -> None:
    gc.freeze()  # the parent's objects are not ours to collect or flush
    atexit._clear()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)


def _run_exit_handlers() -> None:
    """What users' code expects of an exit. A real one would unwind the parent's stack."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(GRACE / 2)
    atexit._run_exitfuncs()
    _flush(sys.stdout, *(held for held in gc.get_objects() if issubclass(type(held), io.IOBase)))


def _flush(*files: Any) -> None:
    for file in files:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            file.flush()
