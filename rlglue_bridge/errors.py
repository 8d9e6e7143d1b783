"""Faults that one line explains. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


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
    """The program at the other end of a link died or misbehaved."""


def one_line(error: BaseException) -> str:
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
    return PolyglueError(
        f"{feature} needs the {extra!r} extra: run `pip install '.[{extra}]'` in a polyglue "
        f"clone, or `pip install 'polyglue[{extra}]'` where polyglue is already installed"
    )
