"""Faults and notices that one line explains. The command line prints no traceback for them."""

import difflib
import sys
from collections.abc import Iterable

COMPILING = "compiling kernels for first use; they are cached for later runs"


class PolyglueError(Exception):
    """Bad input, or a fault whose message is the whole story."""

    status = "crashed"  # of the cell in which it happens


class TaskSpecError(PolyglueError, ValueError):
    """A task spec that cannot be read."""


class UnsuitableTask(PolyglueError):
    """An agent cannot handle a task spec."""

    status = "unsuitable"


class IllegalAction(PolyglueError):
    """An action outside the task spec's action space."""

    status = "illegal-action"


class IllegalObservation(PolyglueError):
    """An observation or reward that is not finite, or not of the declared shape."""

    status = "illegal-observation"


class ProtocolError(PolyglueError):
    """Bytes or values that the wire protocol does not allow."""


class PeerError(PolyglueError):
    """The program at the other end of a connection died or misbehaved."""


def notify(text: str) -> None:
    """Tell the user something, on standard error."""
    print(f"polyglue: {text}", file=sys.stderr, flush=True)


def one_line(error: BaseException) -> str:
    """An exception as one line, with its type unless it is ours."""
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    text = str(error) if isinstance(error, PolyglueError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def unknown(kind: str, name: str, known: Iterable[str]) -> PolyglueError:
    """The error for a misspelt name, with the nearest known one."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.55)
    if close:
        return PolyglueError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    if not names:
        return PolyglueError(f"unknown {kind} {name!r}; there are none")
    more = ", ..." if len(names) > 20 else ""
    return PolyglueError(f"unknown {kind} {name!r}; choose from {', '.join(names[:20])}{more}")


def missing_extra(feature: str, extra: str) -> PolyglueError:
    """The error for a feature whose optional dependency is not installed."""
    return PolyglueError(
        f"{feature} needs the {extra!r} extra: run `pip install '.[{extra}]'` in a polyglue "
        f"clone, or `pip install 'polyglue[{extra}]'` where polyglue is already installed"
    )
