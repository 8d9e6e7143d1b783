"""Mutable records that Python and kernels share.

A State's fields live in one block of 8-byte slots, and a kernel receives the block's address.
Python owns every array, so kernels do no reference counting. numba's structref would count
references at each access, and would need a compiled constructor and getters for each class.
"""

import typing
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from rlglue_bridge.compiled.cache import digest, source_digest

# An array field is annotated with its dtype and its number of dimensions.
Floats = Annotated[NDArray[np.float64], 1]
Floats2 = Annotated[NDArray[np.float64], 2]
Floats3 = Annotated[NDArray[np.float64], 3]
Ints = Annotated[NDArray[np.int64], 1]
Ints2 = Annotated[NDArray[np.int64], 2]

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}
_GENERATOR = types.NumPyRandomGeneratorType("generator")
_DRAWS = ("next_uint64", "next_uint32", "next_double")
_WORD = ir.IntType(64)


@dataclass_transform(kw_only_default=True)
class State:
    """Declare fields as in a dataclass, and construct with keywords.

    A field is a float, int, bool, annotated array, `numpy.random.Generator` or another State.
    Scalars may have defaults, and either side may assign to them. The other fields are bound
    once: write into an array, never replace it. Kernels must not return a field's array.
    """

    _numba_type_: ClassVar[Any]
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        fields, slot = {}, 0
        cls._defaults = dict(cls._defaults)
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            if typing.get_origin(hint) is ClassVar:
                continue
            kind, slots = _field_type(hint)
            fields[name] = (kind, slot)
            slot += slots
            if name in vars(cls):
                cls._defaults[name] = vars(cls)[name]
            setattr(cls, name, _Field(name, hint, *fields[name]))
        cls._numba_type_ = StateType(f"{cls.__module__}.{cls.__name__}", fields, slot)

    def __init__(self, **values: Any) -> None:
        values = self._defaults | values
        if odd := values.keys() ^ self._numba_type_.fields.keys():
            raise TypeError(f"{type(self).__name__}: missing or unknown fields {sorted(odd)}")
        self._slots = np.zeros(self._numba_type_.slots, dtype=np.int64)
        self._address = self._slots.ctypes.data
        for name, value in values.items():
            setattr(self, name, value)

    def __reduce__(self) -> Any:
        """Copies get their own block of slots."""
        fields = {name: getattr(self, name) for name in self._numba_type_.fields}
        return _rebuild, (type(self), fields)

    def leaves(self, prefix: str = "") -> Iterator[tuple[str, "State", str]]:
        """The dotted path, owner and name of each field, with nested States opened."""
        for name, (kind, _) in self._numba_type_.fields.items():
            if isinstance(kind, StateType):
                yield from getattr(self, name).leaves(f"{prefix}{name}.")
            else:
                yield prefix + name, self, name


def _rebuild(cls: type[State], fields: dict[str, Any]) -> State:
    return cls(**fields)


def _field_type(hint: Any) -> tuple[Any, int]:
    """The numba type of a field, and how many slots it takes."""
    if typing.get_origin(hint) is Annotated:
        array, dimensions = typing.get_args(hint)
        dtype = typing.get_args(typing.get_args(array)[-1]) or typing.get_args(array)
        return types.Array(from_dtype(np.dtype(dtype[0])), dimensions, "C"), 1 + dimensions
    if hint is np.random.Generator:
        return _GENERATOR, 1 + len(_DRAWS)
    return (_SCALARS[hint] if hint in _SCALARS else hint._numba_type_), 1


class _Field:
    """The Python side of one field."""

    def __init__(self, name: str, hint: Any, kind: Any, slot: int) -> None:
        self.name, self.kind, self.slot = name, kind, slot
        self.scalar = hint if hint in (float, int, bool) else None
        self.dtype = np.float64 if hint is float else np.int64

    def __get__(self, state: State | None, owner: type) -> Any:
        if state is None:
            return self
        if self.scalar:
            return self.scalar(state._slots.view(self.dtype)[self.slot])
        return vars(state)[self.name]

    def __set__(self, state: State, value: Any) -> None:
        if self.scalar:
            state._slots.view(self.dtype)[self.slot] = self.scalar(value)
        elif self.name not in vars(state):
            words = self._words(value)
            state._slots[self.slot : self.slot + len(words)] = words
            vars(state)[self.name] = value
        elif value is not vars(state)[self.name]:
            raise AttributeError(f"{self.name} is bound once; write into it instead")

    def _words(self, value: Any) -> list[int]:
        if self.kind == _GENERATOR:
            api = value.bit_generator.ctypes
            pointers = (np.frombuffer(getattr(api, draw), np.int64)[0] for draw in _DRAWS)
            return [api.state_address, *pointers]
        if isinstance(self.kind, StateType):
            if value._numba_type_ != self.kind:
                raise TypeError(f"{self.name} must be a {self.kind}")
            return [value._address]
        fits = from_dtype(value.dtype) == self.kind.dtype and value.ndim == self.kind.ndim
        if not (fits and value.flags.c_contiguous):
            raise TypeError(f"{self.name} must be {self.kind}, not {value.dtype} {value.shape}")
        return [value.ctypes.data, *value.shape]


class StateType(types.Type):  # type: ignore[misc]
    """numba's type for one subclass of State."""

    def __init__(self, name: str, fields: dict[str, tuple[Any, int]], slots: int) -> None:
        self.fields, self.slots = fields, slots
        # Symbols and cached code go by the name, so it stands for all that shapes an access.
        super().__init__(f"{name}_{digest(fields, source_digest(globals()))}")


class _StateAttributes(AttributeTemplate):  # type: ignore[misc]
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> Any:
        return state.fields[name][0] if name in state.fields else None


def _unbox(state: StateType, instance: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _slot(builder: Any, block: Any, slot: int, kind: Any = _WORD) -> Any:
    words = builder.bitcast(block, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(slot)], inbounds=True), kind.as_pointer())


def _bound_word(builder: Any, block: Any, slot: int, kind: Any = _WORD) -> Any:
    """Load a word of a bound field. It never changes, so LLVM may hoist the load out of loops."""
    word = builder.load(_slot(builder, block, slot, kind))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _read(context: Any, builder: Any, state: StateType, block: Any, name: str) -> Any:
    kind, slot = state.fields[name]
    if isinstance(kind, StateType):
        return _bound_word(builder, block, slot, cgutils.voidptr_t)
    if isinstance(kind, types.Array):
        item = context.get_data_type(kind.dtype)
        itemsize = _WORD(context.get_abi_sizeof(item))
        shape = [_bound_word(builder, block, slot + 1 + axis) for axis in range(kind.ndim)]
        strides = [itemsize]
        for extent in reversed(shape[1:]):
            strides.insert(0, builder.mul(strides[0], extent))
        array = context.make_array(kind)(context, builder)
        data = _bound_word(builder, block, slot, item.as_pointer())
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()
    if kind == _GENERATOR:
        bits_type = context.data_model_manager[kind].get_member_fe_type("bit_generator")
        bits = cgutils.create_struct_proxy(bits_type)(context, builder)
        bits.state = _bound_word(builder, block, slot)
        for offset, draw in enumerate(_DRAWS, start=1):
            setattr(bits, f"fnptr_{draw}", _bound_word(builder, block, slot + offset))
        generator = cgutils.create_struct_proxy(kind)(context, builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()
    pointer = _slot(builder, block, slot, context.get_data_type(kind))
    return context.unpack_value(builder, kind, pointer)


def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (state, given), (block, value) = signature.args, arguments
    kind, slot = state.fields[name]
    if kind not in _SCALARS.values():
        raise TypeError(f"{name} is bound once; write into it instead")
    pointer = _slot(builder, block, slot, context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, value, given, kind), pointer)


register_model(StateType)(models.OpaqueModel)
infer_getattr(_StateAttributes)
unbox(StateType)(_unbox)
lower_getattr_generic(StateType)(_read)
lower_setattr_generic(StateType)(_write)
