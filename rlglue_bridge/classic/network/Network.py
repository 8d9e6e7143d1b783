"""The protocol's constants, and a client's connection."""

from rlglue_bridge.serving import Handler, serve_on
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, address_from
from rlglue_bridge.wire.waiting import connect

from .._scripts import exit_on_fault

kLocalHost, kDefaultPort = Address()
kRetryTimeout = 2

# Every code under its classic name: `RL_num_steps` is `kRLNumSteps`.
_NAMES = {code: "".join(w[0].upper() + w[1:] for w in code.name.split("_")) for code in Code}
_NAMES |= {code: _NAMES[code] + "Connection" for code in Code if code <= Code.environment}
_NAMES[Code.terminate] = "RLTerm"
globals().update({f"k{name}": code.value for code, name in _NAMES.items()})


class Network:
    """A client's connection."""

    role = Code.experiment

    def connect(
        self, host: str = kLocalHost, port: int = kDefaultPort, timeout: float = kRetryTimeout
    ) -> None:
        """`timeout` was the pause between tries. It is not used: tries are 50 ms apart."""
        with exit_on_fault():
            self._connection = connect(self.role, address_from(host, port))

    def serve(self, handlers: dict[int, Handler]) -> None:
        """Answer requests until the run ends."""
        with exit_on_fault():
            serve_on(self._connection, handlers)

    def close(self) -> None:
        """Close the connection."""
        self._connection.socket.close()
