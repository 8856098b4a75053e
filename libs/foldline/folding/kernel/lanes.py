"""A SIMD vector of eight float32 values as a Numba type, with arithmetic.

LLVM's loop vectoriser rejects loops that look up tables and accumulate into shared arrays, as every folding term does.
Code on this type is vectorised by construction, and LLVM maps it to AVX2, AVX-512 or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, overload, register_model

LANE_COUNT = 8
type Lanes = Any  # only compiled code has values of this type

_VECTOR_TYPE = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT_TYPE = ir.IntType(32)
_FAST_MATH_FLAGS = ("contract", "nsz", "nnan")

# Typed as Any, because Numba's stubs do not omit an intrinsic's typing context from the caller's arguments.
intrinsic: Any = numba.extending.intrinsic
compile_cached = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
compile_inline = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract", "nsz"})


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes_type = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR_TYPE)


def _emit_shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT_TYPE, len(order)), order))


def _emit_broadcast(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes_type:
        return value
    first = builder.insert_element(
        _VECTOR_TYPE(None), context.cast(builder, value, value_type, types.float32), _INT_TYPE(0)
    )
    return _emit_shuffle(builder, first, first, [0] * LANE_COUNT)


def _emit_llvm_call(builder: Any, name: str, result_type: Any, *arguments: Any) -> Any:
    value_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, value_type, f"llvm.{name}.v{LANE_COUNT}f32")
    return builder.call(function, arguments, fastmath=(*_FAST_MATH_FLAGS, "reassoc"))


def _define_operation(emit: Callable[..., Any], result_type: Any, *value_types: Any) -> tuple[Any, Callable[..., Any]]:
    """Return an intrinsic's signature and code generator for `emit` on lanes. Scalars are broadcast."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return emit(
            builder, *(_emit_broadcast(context, builder, *pair) for pair in zip(values, value_types, strict=True))
        )

    return result_type(*value_types), generate_code


def _define_unary_intrinsic(emit: Callable[..., Any], result_type: Any = _lanes_type) -> Any:
    return intrinsic(lambda _typing, a: _define_operation(emit, result_type, a))


def _define_binary_intrinsic(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _typing, a, b: _define_operation(emit, _lanes_type, a, b))


def _overload_operator(operators: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    operation = _define_binary_intrinsic(emit)
    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: operation(a, b)) if _lanes_type in (a, b) else None
        )


_overload_operator((operator.add, operator.iadd), lambda builder, a, b: builder.fadd(a, b, flags=_FAST_MATH_FLAGS))
_overload_operator((operator.sub, operator.isub), lambda builder, a, b: builder.fsub(a, b, flags=_FAST_MATH_FLAGS))
_overload_operator((operator.mul, operator.imul), lambda builder, a, b: builder.fmul(a, b, flags=_FAST_MATH_FLAGS))
_overload_operator((operator.truediv,), lambda builder, a, b: builder.fdiv(a, b, flags=_FAST_MATH_FLAGS))
# A comparison yields 1 or 0 in each lane, for use as a multiplicative mask.
_overload_operator(
    (operator.lt,),
    lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), _VECTOR_TYPE(1.0), _VECTOR_TYPE(0.0)),
)

broadcast_scalar = _define_unary_intrinsic(lambda _builder, a: a)
sqrt = _define_unary_intrinsic(lambda builder, a: _emit_llvm_call(builder, "sqrt", _VECTOR_TYPE, a))
absolute = _define_unary_intrinsic(lambda builder, a: _emit_llvm_call(builder, "fabs", _VECTOR_TYPE, a))
floor = _define_unary_intrinsic(lambda builder, a: _emit_llvm_call(builder, "floor", _VECTOR_TYPE, a))
sum_lanes = _define_unary_intrinsic(
    lambda builder, a: _emit_llvm_call(builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), a),
    types.float32,
)
any_positive = _define_unary_intrinsic(
    lambda builder, a: builder.icmp_unsigned(
        "!=",
        builder.bitcast(builder.fcmp_ordered(">", a, _VECTOR_TYPE(0.0)), ir.IntType(LANE_COUNT)),
        ir.IntType(LANE_COUNT)(0),
    ),
    types.boolean,
)
# A NaN in `a` yields `b`, so a clamped table index is always in range.
minimum = _define_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _define_binary_intrinsic(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
copysign = _define_binary_intrinsic(lambda builder, a, b: _emit_llvm_call(builder, "copysign", _VECTOR_TYPE, a, b))
get_lane_indices = intrinsic(
    lambda _typing: _define_operation(lambda _builder: _VECTOR_TYPE([float(n) for n in range(LANE_COUNT)]), _lanes_type)
)


def _emit_element_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Return the pointer to `array[index]`, the intrinsic's first two arguments, without a bounds check."""
    array_type, index_type = signature.args[:2]
    if array_type.dtype != types.float32 or array_type.layout != "C":
        raise TypeError(f"array: expected a C-contiguous float32 array, got {array_type}")
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, value, value_type, types.intp) for value, value_type in parts]
    array = context.make_array(array_type)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def load_lanes(_typing: Any, array: Any, index: Any) -> Any:
    """Return the eight values that start at `array[index]`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            builder.bitcast(_emit_element_pointer(context, builder, signature, values), _VECTOR_TYPE.as_pointer()),
            align=4,
        )

    return _lanes_type(array, index), generate_code


@intrinsic
def accumulate_lanes(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Add `lanes` to the eight values that start at `array[index]`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_emit_element_pointer(context, builder, signature, values), _VECTOR_TYPE.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), values[2], flags=_FAST_MATH_FLAGS), address, align=4)
        return context.get_dummy_value()

    return types.void(array, index, lanes), generate_code


@intrinsic
def gather_coefficients(_typing: Any, array: Any, index: Any, offsets: Any) -> Any:
    """Return four Lanes that hold, for each lane, the four values at its offset from `array[index]`.

    Eight short loads and a transpose are several times faster than four gather instructions.
    """
    result_type = types.UniTuple(_lanes_type, 4)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = _emit_element_pointer(context, builder, signature, values)
        integer_offsets = builder.fptosi(values[2], ir.VectorType(_INT_TYPE, LANE_COUNT))
        quad_pointer_type = ir.VectorType(ir.FloatType(), 4).as_pointer()
        quads = [
            builder.load(
                builder.bitcast(
                    builder.gep(base, [builder.extract_element(integer_offsets, _INT_TYPE(n))]), quad_pointer_type
                ),
                align=4,
            )
            for n in range(LANE_COUNT)
        ]
        rows = [_emit_shuffle(builder, quads[n], quads[n + 4], list(range(8))) for n in range(4)]
        columns = []
        for interleaving in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
            upper, lower = (
                _emit_shuffle(builder, rows[0], rows[1], interleaving),
                _emit_shuffle(builder, rows[2], rows[3], interleaving),
            )
            for pairs in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
                columns.append(_emit_shuffle(builder, upper, lower, pairs))
        return context.make_tuple(builder, result_type, columns)

    return result_type(array, index, offsets), generate_code
