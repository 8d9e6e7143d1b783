"""The process of a Python agent under `run`. Its argument is an Entrant, as JSON."""

import json
import sys

from polyglue.experiments.cells import Entrant
from polyglue.experiments.config.loading import make_agent
from polyglue.experiments.runner.exits import exit_on_faults
from rlglue_bridge.serving import serve_agent

if __name__ == "__main__":
    with exit_on_faults():
        serve_agent(make_agent(Entrant(**json.loads(sys.argv.pop()))))
