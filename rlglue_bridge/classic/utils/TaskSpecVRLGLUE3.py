"""The classic task spec parser's getters, over our own parser. No text is ever evaluated."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from rlglue_bridge import Range, TaskSpec, parse_task_spec
from rlglue_bridge.errors import TaskSpecError, notify
from rlglue_bridge.taskspec import STANDARD_VERSION, bound_text


class TaskSpecParser:
    """`valid` starts False only for a wrong version. A getter that meets a fault clears it."""

    def __init__(self, ts: str | bytes) -> None:
        self.ts = ts.decode(errors="surrogateescape") if isinstance(ts, bytes) else ts
        self.valid = self.getVersion() == STANDARD_VERSION
        self.last_error = "" if self.valid else f"the task spec is not version {STANDARD_VERSION}"
        self._spec: TaskSpec | None = None

    def Validate(self) -> bool:
        if not self.valid:
            notify(f"warning: {self.last_error}")
        return self.valid

    def _get(self, part: Callable[[TaskSpec], Any]) -> Any:
        if self.valid and self._spec is None:
            try:
                self._spec = parse_task_spec(self.ts)
            except TaskSpecError as error:
                self.valid, self.last_error = False, str(error)
        return part(self._spec) if self.Validate() and self._spec else ""

    def _section(self, first: str, following: str) -> str:
        return " ".join(self.ts.partition(first)[2].partition(following)[0].split())

    def getVersion(self) -> str:
        words = self.ts.split(maxsplit=2)
        return words[1] if words[:1] == ["VERSION"] and words[1:] else ""

    def getProblemType(self) -> Any:
        return self._get(lambda spec: spec.problem_type)

    def getDiscountFactor(self) -> Any:
        return self._get(lambda spec: spec.discount)

    def getExtra(self) -> Any:
        return self._get(lambda spec: re.sub(" +", " ", spec.extra))

    def getObservations(self) -> Any:
        return self._get(lambda _: _completed(self._section("OBSERVATIONS", "ACTIONS")))

    def getActions(self) -> Any:
        return self._get(lambda _: _completed(self._section("ACTIONS", "REWARDS")))

    def getReward(self) -> Any:
        return self._get(lambda _: self._section("REWARDS", "EXTRA"))

    def getIntObservations(self) -> Any:
        return self._get(lambda spec: _pairs(spec.observations.ints))

    def getDoubleObservations(self) -> Any:
        return self._get(lambda spec: _pairs(spec.observations.doubles))

    def getCharCountObservations(self) -> Any:
        return self._get(lambda spec: spec.observations.chars)

    def getIntActions(self) -> Any:
        return self._get(lambda spec: _pairs(spec.actions.ints))

    def getDoubleActions(self) -> Any:
        return self._get(lambda spec: _pairs(spec.actions.doubles))

    def getCharCountActions(self) -> Any:
        return self._get(lambda spec: spec.actions.chars)

    def getRewardRange(self) -> Any:
        return self._get(lambda spec: _pairs([spec.rewards]))

    def isSpecial(self, bound: object) -> bool:
        return isinstance(bound, str) and bound in ("UNSPEC", "NEGINF", "POSINF")


def _pairs(ranges: Iterable[Range]) -> list[list[Any]]:
    return [[_bound(one.low), _bound(one.high)] for one in ranges for _ in range(one.count)]


def _bound(bound: float | None) -> float | str:
    return bound_text(bound) if bound is None or math.isinf(bound) else bound


def _completed(space: str) -> str:
    rest, _, chars = space.partition("CHARCOUNT")
    ints, _, doubles = rest.partition("DOUBLES")
    ints = ints.removeprefix("INTS")
    parts = (ints.strip() or "(0 0 0)", doubles.strip() or "(0 0 0)", chars.strip() or "0")
    return "INTS {} DOUBLES {} CHARCOUNT {}".format(*parts)
