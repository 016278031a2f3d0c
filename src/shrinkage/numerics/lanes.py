"""A numba value of eight float64 lanes, held in vector registers.

Bulk products run on eight vectors at once, stored as the columns of a C-ordered (length, 8) block.
numba leaves loops this short scalar, so the type is spelled out; LLVM maps it to whatever vector
width the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.jit import kernel

LANES = 8
# How many running sums of eight lanes the processor can keep in registers.
TILE = 8 if binding.get_host_cpu_features().get("avx512f") else 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _is_block(block: Any) -> bool:
    return bool(block.ndim == 2 and block.layout == "C" and block.dtype == types.float64)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    block = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(block.data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(_: Any, block: Any, row: Any) -> Any:
    """block[row]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, arguments)
        return builder.load(pointer, align=8, typ=_VECTOR)

    return (_lanes(block, row), generate) if _is_block(block) else None


@intrinsic
def store(_: Any, block: Any, row: Any, value: Any) -> Any:
    """block[row] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return (types.void(block, row, _lanes), generate) if _is_block(block) else None


@intrinsic
def tile_memory(_: Any) -> Any:
    """Stack memory for a (TILE, 8) block. Under unrolled loops, LLVM turns it into registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(_VECTOR, TILE))
        return builder.bitcast(memory, ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(), generate


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Ask for matrix[row, column] to be cached. A place outside the matrix is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        start = builder.mul(arguments[1], builder.extract_value(array.shape, 1))
        pointer = builder.gep(array.data, [builder.add(start, arguments[2])])
        hint = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX]),
            "llvm.prefetch.p0",
        )
        builder.call(hint, [pointer, _INDEX(0), _INDEX(3), _INDEX(1)])
        return context.get_dummy_value()

    is_matrix = matrix.ndim == 2 and matrix.layout == "C"
    return (types.void(matrix, types.intp, types.intp), generate) if is_matrix else None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _lanes(types.float64), generate


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
        )
        return builder.call(fused, [arguments[1], arguments[2], arguments[0]])

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def any_positive(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
        bits = builder.bitcast(mask, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes), generate


def _lanewise(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return instruction(builder, *arguments)

        return _lanes(_lanes, _lanes), generate

    return apply


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    apply = _lanewise(instruction)

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures.
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@kernel
def empty_block(length: int) -> Floats:
    """A (length, 8) block whose rows each fill one cache line."""
    memory = np.empty((length + 1) * LANES)
    skip = -(np.intp(memory.ctypes.data) // 8) % LANES
    return memory[skip : skip + length * LANES].reshape(length, LANES)


@kernel
def weighted_block(block: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row of `block` times its weight, and the sum of those rows."""
    out, sums, total = empty_block(len(block)), np.empty((1, LANES)), splat(0.0)
    for i in range(len(block)):
        weighted = load(block, i) * splat(weights[i])
        store(out, i, weighted)
        total = total + weighted
    store(sums, 0, total)
    return out, sums


def padded(vectors: Floats) -> Floats:
    """Up to eight columns as a full block, the spare lanes zero."""
    if vectors.shape[1] == LANES:
        return np.ascontiguousarray(vectors)
    block = np.zeros((len(vectors), LANES))
    block[:, : vectors.shape[1]] = vectors
    return block
