"""The process of a Python agent under `run`. Its argument is an Entrant, as JSON."""

import json
import sys

from experiments.cells import Entrant
from experiments.exits import exit_on_faults
from experiments.loading import make_agent
from rlglue_bridge.serving import serve_agent

if __name__ == "__main__":
    with exit_on_faults():
        serve_agent(make_agent(Entrant(**json.loads(sys.argv.pop()))))
