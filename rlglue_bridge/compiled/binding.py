"""Calls to an agent's or environment's kernels through their addresses.

The caller's machine code is then the same for every agent, and is compiled once.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats, State

VECTOR = types.float64[::1]
OUTCOME = types.Tuple((types.float64, types.boolean))  # reward, terminal


class Binding(State):
    """The addresses of a State and of its kernels, and the vectors that they read and write."""

    state: int
    start: int
    step: int
    end: int = 0
    observation: Floats
    action: Floats


def bind(kernels: Any, state: State, observation: Floats, action: Floats) -> Binding:
    """Compile or load `AgentKernels` or `EnvironmentKernels` for a state."""
    addresses = map(address_of, kernels, kernels.signatures(state))
    named = dict(zip(kernels._fields, addresses, strict=True))
    binding = Binding(state=state._address, observation=observation, action=action, **named)
    vars(binding)["keeps_alive"] = state
    return binding


@functools.cache  # which also keeps the machine code alive
def _compiled(function: Any, signature: Any) -> Any:
    function.compile(signature)
    compiled = function.overloads[signature.args]
    if compiled.signature.return_type == signature.return_type:
        return compiled
    # Another kernel has called it, and so it has the result type that numba inferred.
    options = {key: value for key, value in function.targetoptions.items() if key != "nopython"}
    return _compiled(kernel(function.py_func, **options), signature)


def address_of(function: Any, signature: Any) -> int:
    """Compile or load a kernel, and find its machine code."""
    compiled = _compiled(function, signature)
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _caller(result: Any) -> Any:
    """`call(address, state's address, *arguments)`, for kernels. Exceptions pass through it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, state, *arguments = cgutils.unpack_tuple(builder, values[0])
        kinds = (types.voidptr, *signature.args[0][2:])
        convention = context.call_conv
        callee = builder.inttoptr(address, convention.get_function_type(result, kinds).as_pointer())
        arguments.insert(0, builder.inttoptr(state, cgutils.voidptr_t))
        status, value = convention.call_function(builder, callee, result, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    def call(typing_context: Any, *kinds: Any) -> Any:
        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(call)


_call, _call_for_outcome = _caller(types.none), _caller(OUTCOME)


@intrinsic  # type: ignore[untyped-decorator]
def call_back(typing_context: Any, address: Any, argument: Any) -> Any:
    """Call the C function `int64 f(int64)` at an address, such as a ctypes callback."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.int64(types.int64, types.int64), generate


@kernel(inline="always")
def agent_start(agent: Binding) -> None:
    """Write the first action for the observation."""
    _call(agent.start, agent.state, agent.observation, agent.action)


@kernel(inline="always")
def agent_step(agent: Binding, reward: float) -> None:
    """Write the next action for the reward and the observation."""
    _call(agent.step, agent.state, reward, agent.observation, agent.action)


@kernel(inline="always")
def agent_end(agent: Binding, reward: float) -> None:
    """Hand over the final reward."""
    _call(agent.end, agent.state, reward)


@kernel(inline="always")
def env_start(environment: Binding) -> None:
    """Write the first observation."""
    _call(environment.start, environment.state, environment.observation)


@kernel(inline="always")
def env_step(environment: Binding) -> tuple[float, bool]:
    """Take the action, and write the next observation."""
    own = environment
    outcome: tuple[float, bool] = _call_for_outcome(
        own.step, own.state, own.action, own.observation
    )
    return outcome
