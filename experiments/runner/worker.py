"""A worker process: takes jobs from its supervisor as JSON lines, and sends a heartbeat.

Users' code runs only here and in this process's children, so nothing that it does can take a
run down. When the supervisor's socket closes, for whatever reason, all of them end at once.
"""

import contextlib
import json
import os
import queue
import socket
import sys
import threading
import time
import traceback
from typing import Any

from polyglue.experiments.cells import Cell, Conditions, Entrant, Mdp
from polyglue.experiments.config.loading import setting_names
from polyglue.experiments.config.user_code import forget_user_code, has_user_code
from polyglue.experiments.config.validation import vet_entrant, vet_mdp
from polyglue.experiments.runner.blame import rl_glue_call
from polyglue.experiments.runner.cell_runner import CellRunner
from polyglue.experiments.runner.processes import kill_group
from rlglue_bridge.errors import PolyglueError, one_line

HEARTBEAT = 0.2  # seconds
IDLE_LIMIT = 120  # seconds; a cluster's worker outlives a run that was killed


class Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._sending = threading.Lock()
        self._jobs: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._runner = CellRunner(on_spawn=self._beat)
        self._busy = False

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._keep_beating, daemon=True).start()
        with contextlib.suppress(queue.Empty):
            while job := self._jobs.get(timeout=IDLE_LIMIT):
                self._busy = True
                try:
                    reply = {"result": self._do(**job)}
                except PolyglueError as error:
                    reply = {"refusal": one_line(error)}
                except (Exception, SystemExit) as error:
                    reply = {"crash": one_line(error)}
                self._busy = False
                self._send(reply)
        self._end_children()
        forget_user_code()

    def _do(self, kind: str, **job: Any) -> Any:
        if kind == "setting_names":
            return setting_names(job["target"])
        if kind == "vet_mdp":
            return vet_mdp(Mdp(**job["mdp"]))
        if kind == "vet_entrant":
            return vet_entrant(Entrant(**job["entrant"]), job["task_specs"])
        cell = job["cell"]
        cell |= {"entrant": Entrant(**cell["entrant"]), "mdp": Mdp(**cell["mdp"])}
        output = self._runner.run(Cell(**cell), Conditions(**job["conditions"]))
        return vars(output.result), {
            name: array.tolist() for name, array in output.episodes.items()
        }

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self._channel.makefile("rb"):
                self._jobs.put(json.loads(line))
        if self._busy or not has_user_code():
            self._end_children()
            kill_group(os.getpid())
        self._jobs.put({})  # an orderly exit, which flushes any files that users' code left open

    def _keep_beating(self) -> None:
        while True:
            time.sleep(HEARTBEAT)
            if self._busy:
                self._beat()

    def _beat(self) -> None:
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        call = rl_glue_call(reversed(list(traceback.walk_stack(frame))))
        self._send({"spent": self._runner.spent, "call": call})

    def _send(self, message: dict[str, Any]) -> None:
        children = list(self._runner.children.items())
        message["children"] = {
            role.name: (child.process.pid, child.address.port) for role, child in children
        }
        with self._sending, contextlib.suppress(OSError):
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _end_children(self) -> None:
        for child in list(self._runner.children.values()):
            kill_group(child.process.pid)


if __name__ == "__main__":
    descriptor = int(sys.argv.pop())
    os.set_inheritable(descriptor, False)
    Worker(socket.socket(fileno=descriptor)).serve()
