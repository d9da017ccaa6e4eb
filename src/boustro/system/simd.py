"""Decorators for Numba kernels, and a SIMD vector of 16 float32 lanes to use in them.

LLVM maps the vector to one AVX-512 register, two AVX2 registers or four NEON registers. Its auto-vectorizer
does badly on the short loops of attention. Explicit vectors are faster, and their summation order does not
depend on the batch. Wherever an operation takes a vector, a scalar is broadcast to all lanes, except as the
left operand of an arithmetic operator. Loads and stores do not check bounds.

Numba validates a cached kernel only against the file that defines it. After editing a function that kernels
in other files use (as in this file, `x86.py` and `tiles.py`), delete the `__pycache__` directories.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from boustro.system.kernel_cache import KernelDispatcher

type AnyArray = NDArray[Any]  # activations are float32, or bfloat16 viewed as uint16

LANES = 16
LOG2_E = 1.4426950408889634

_INT32 = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT_VECTOR = ir.VectorType(_INT32, LANES)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on first use, cache the machine code on disk, and run it without the GIL."""
    return cast(F, KernelDispatcher(function, nogil=True, error_model="numpy"))


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for inlining into kernels. It has no reference counting, so it cannot allocate."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(error_model="numpy", forceinline=True, **options)(function))


def define_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Apply `numba.extending.intrinsic`. Callers omit the first parameter, which is the typing context."""
    return cast(Callable[..., Any], intrinsic(definition))


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOAT_VECTOR)  # type: ignore[no-untyped-call]


def call_llvm_intrinsic(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    """Emit a call of `llvm.<name>`."""
    signature = ir.FunctionType(return_type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args)


def _emit_broadcast(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    vector = builder.insert_element(_FLOAT_VECTOR(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, _INT_VECTOR(None))


def _define_vector_op(return_type: Any, emit: Callable[..., Any], *argument_types: Any) -> Any:
    """Return the signature and code generator of `emit(builder, *vectors)`. Scalars are broadcast."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typed_args = zip(args, signature.args, strict=True)
        return emit(builder, *(_emit_broadcast(context, builder, *typed_arg) for typed_arg in typed_args))

    return return_type(*argument_types), generate_code


def _register_operator(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def infer_result_type(context: Any) -> Any:
        return lambda left, right: _VECTOR if left == _VECTOR else None

    _, generate_code = _define_vector_op(_VECTOR, lambda builder, a, b: getattr(builder, instruction)(a, b))
    for right_type in (_VECTOR, types.Number):
        lower_builtin(python_operator, _VECTOR, right_type)(generate_code)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_operator(getattr(operator, _name), _instruction)
    _register_operator(getattr(operator, f"i{_name}"), _instruction)


def _emit_address(context: Any, builder: Any, signature: Any, args: Any, lane_count: int) -> tuple[Any, Any]:
    """Return a pointer to `lane_count` elements at `array[row, column]`, and their LLVM vector type."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    storage_type = ir.VectorType(context.get_data_type(array_type.dtype), lane_count)
    return builder.bitcast(pointer, storage_type.as_pointer()), storage_type


def _emit_load(context: Any, builder: Any, signature: Any, args: Any, lane_count: int = LANES) -> Any:
    address, storage_type = _emit_address(context, builder, signature, args, lane_count)
    float_type = ir.VectorType(ir.FloatType(), lane_count)
    int_type = ir.VectorType(_INT32, lane_count)
    value = builder.load(address, align=1, typ=storage_type)
    if signature.args[0].dtype in (types.int8, types.int32):
        return builder.sitofp(value, float_type)
    if signature.args[0].dtype == types.uint16:
        return builder.bitcast(builder.shl(builder.zext(value, int_type), int_type(16)), float_type)
    return value


def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = args[3]
    address, storage_type = _emit_address(context, builder, signature, args, value.type.count)
    int_type = ir.VectorType(_INT32, value.type.count)
    if signature.args[0].dtype == types.int8:
        value = builder.trunc(builder.fptosi(value, int_type), storage_type)
    if signature.args[0].dtype == types.uint16:
        rounded_bits = builder.add(builder.bitcast(value, int_type), int_type(0x8000))
        value = builder.trunc(builder.lshr(rounded_bits, int_type(16)), storage_type)
    builder.store(value, address, align=1)
    return context.get_dummy_value()


@define_intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Load `array[row, column : column + 16]` from float32, int8, int32, or bfloat16 viewed as uint16."""
    return _VECTOR(array, row, column), _emit_load


@define_intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Store 16 elements as float32, int8 (truncated), or bfloat16 viewed as uint16 (rounded)."""
    return types.void(array, row, column, vector), _emit_store


@define_intrinsic
def store_interleaved_bytes(_: Any, array: Any, row: Any, column: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Store the 64 bytes `a[0], b[0], c[0], d[0], a[1], ...`. Each lane holds an integer from 0 to 255."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = _emit_address(context, builder, signature, args, 4 * LANES)
        shifted_vectors = (
            builder.shl(builder.fptosi(vector, _INT_VECTOR), _INT_VECTOR(8 * i))
            for i, vector in enumerate(args[3:])
        )
        packed = reduce(builder.or_, shifted_vectors)
        builder.store(packed, builder.bitcast(address, _INT_VECTOR.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, row, column, a, b, c, d), generate_code


@define_intrinsic
def load_scalar(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Load `array[row, column]` as float32, with the conversions of `load`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_emit_load(context, builder, signature, args, 1), _INT32(0))

    return types.float32(array, row, column), generate_code


@define_intrinsic
def store_scalar(_: Any, array: Any, row: Any, column: Any, scalar: Any) -> Any:
    """Store `scalar` in `array[row, column]`, with the conversions of `store`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.insert_element(ir.VectorType(ir.FloatType(), 1)(None), args[3], _INT32(0))
        return _emit_store(context, builder, signature, [*args[:3], vector])

    return types.void(array, row, column, types.float32), generate_code


def _emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm_intrinsic(builder, f"fmuladd.v{LANES}f32", _FLOAT_VECTOR, a, b, c)


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_shuffle(builder: Any, a: Any, b: Any, get_source_lane: Callable[[int], int]) -> Any:
    """Build the vector whose lane i is lane `get_source_lane(i)` of the concatenation of `a` and `b`."""
    return builder.shuffle_vector(a, b, _INT_VECTOR([get_source_lane(i) for i in range(LANES)]))


def _emit_butterfly(builder: Any, vector: Any, distance: int) -> Any:
    """Swap lanes i and `i ^ distance`."""
    return _emit_shuffle(builder, vector, vector, lambda i: i ^ distance)


def _emit_block_transpose(builder: Any, a: Any, b: Any, block_size: int) -> tuple[Any, Any]:
    """Swap each odd block of `block_size` lanes in `a` with the preceding even block in `b`."""
    return (
        _emit_shuffle(builder, a, b, lambda i: LANES + i - block_size if i & block_size else i),
        _emit_shuffle(builder, a, b, lambda i: LANES + i if i & block_size else i + block_size),
    )


def _emit_reduction(builder: Any, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
    for distance in (8, 4, 2, 1):
        vector = combine(vector, _emit_butterfly(builder, vector, distance))
    return builder.extract_element(vector, _INT32(0))


@define_intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """Broadcast `scalar` to all lanes."""
    return _define_vector_op(_VECTOR, lambda builder, vector: vector, scalar)


@define_intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute `a * b + c`, fused if the CPU supports it."""
    return _define_vector_op(_VECTOR, _emit_fma, a, b, c)


@define_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Compute the lane-wise maximum. If either operand is NaN, the result is `b`."""
    return _define_vector_op(_VECTOR, _emit_maximum, a, b)


@define_intrinsic
def round_nearest(_: Any, vector: Any) -> Any:
    """Round each lane to the nearest integer, with ties to even."""

    def emit_code(builder: Any, values: Any) -> Any:
        return call_llvm_intrinsic(builder, f"rint.v{LANES}f32", _FLOAT_VECTOR, values)

    return _define_vector_op(_VECTOR, emit_code, vector)


@define_intrinsic
def reduce_sum(_: Any, vector: Any) -> Any:
    def emit_code(builder: Any, values: Any) -> Any:
        return _emit_reduction(builder, builder.fadd, values)

    return _define_vector_op(types.float32, emit_code, vector)


@define_intrinsic
def reduce_max(_: Any, vector: Any) -> Any:
    def emit_code(builder: Any, values: Any) -> Any:
        return _emit_reduction(builder, partial(_emit_maximum, builder), values)

    return _define_vector_op(types.float32, emit_code, vector)


@define_intrinsic
def reduce_sum_four(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return a vector whose first four lanes are the sums of `a`, `b`, `c` and `d`."""

    def emit_code(builder: Any, *vectors: Any) -> Any:
        sums_ab = builder.fadd(*_emit_block_transpose(builder, vectors[0], vectors[1], 1))
        sums_cd = builder.fadd(*_emit_block_transpose(builder, vectors[2], vectors[3], 1))
        sums = builder.fadd(*_emit_block_transpose(builder, sums_ab, sums_cd, 2))
        sums = builder.fadd(sums, _emit_butterfly(builder, sums, 8))
        return builder.fadd(sums, _emit_butterfly(builder, sums, 4))

    return _define_vector_op(_VECTOR, emit_code, a, b, c, d)


@define_intrinsic
def reduce_sum_pairs(_: Any, vector: Any) -> Any:
    """Return two sums: of the lanes i with `i % 4 < 2`, and of the other lanes."""

    def emit_code(builder: Any, sums: Any) -> Any:
        for distance in (8, 4, 1):
            sums = builder.fadd(sums, _emit_butterfly(builder, sums, distance))
        return cgutils.pack_array(builder, [builder.extract_element(sums, _INT32(i)) for i in (0, 2)])

    return _define_vector_op(types.UniTuple(types.float32, 2), emit_code, vector)


@define_intrinsic
def transpose_tile(_: Any, array: Any, row: Any, column: Any, out: Any) -> Any:
    """Store the transpose of the 16 by 16 tile at `array[row, column]` in the tile at `out[column, row]`."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, first_row, first_column, destination = args
        load_signature = types.void(array, types.intp, types.intp)
        store_signature = types.void(out, types.intp, types.intp)
        rows = [builder.add(first_row, first_row.type(i)) for i in range(LANES)]
        columns = [builder.add(first_column, first_column.type(i)) for i in range(LANES)]
        vectors = [_emit_load(context, builder, load_signature, [source, i, first_column]) for i in rows]
        for block_size in (1, 2, 4, 8):
            for i in range(LANES):
                if not i & block_size:
                    j = i + block_size
                    vectors[i], vectors[j] = _emit_block_transpose(
                        builder, vectors[i], vectors[j], block_size
                    )
        for output_row, vector in zip(columns, vectors, strict=True):
            _emit_store(context, builder, store_signature, [destination, output_row, first_row, vector])
        return context.get_dummy_value()

    return types.void(array, types.intp, types.intp, out), generate_code


@define_intrinsic
def count_at_least(_: Any, vector: Any, threshold: Any) -> Any:
    """Count the lanes that are greater than or equal to `threshold`."""

    def emit_code(builder: Any, values: Any, thresholds: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">=", values, thresholds), ir.IntType(LANES))
        return builder.ctpop(builder.zext(mask, ir.IntType(64)))

    return _define_vector_op(types.int64, emit_code, vector, threshold)


@define_intrinsic
def mask_tail(_: Any, vector: Any, lane_count: Any, fill_value: Any) -> Any:
    """Keep the first `lane_count` lanes of `vector`, and set the others to `fill_value`."""

    def emit_code(builder: Any, values: Any, lane_counts: Any, fill_values: Any) -> Any:
        lane_indices = _FLOAT_VECTOR([float(i) for i in range(LANES)])
        return builder.select(builder.fcmp_ordered("<", lane_indices, lane_counts), values, fill_values)

    return _define_vector_op(_VECTOR, emit_code, vector, lane_count, fill_value)


def _emit_exp2(builder: Any, x: Any) -> Any:
    clamped = _emit_maximum(builder, _FLOAT_VECTOR(-60.0), x)  # this operand order propagates NaN
    # Adding 1.5 * 2^23 leaves round(x) in the low mantissa bits, from where it is shifted into the exponent.
    rounding_constant = _FLOAT_VECTOR(1.5 * 2**23)
    shifted = builder.fadd(clamped, rounding_constant)
    fraction = builder.fsub(clamped, builder.fsub(shifted, rounding_constant))
    polynomial = _FLOAT_VECTOR(0.009582853)
    for coefficient in (0.055906428, 0.240240986, 0.693124193, 1.0):  # a minimax fit of 2^fraction
        polynomial = _emit_fma(builder, polynomial, fraction, _FLOAT_VECTOR(coefficient))
    exponent = builder.shl(builder.bitcast(shifted, _INT_VECTOR), _INT_VECTOR(23))
    return builder.bitcast(builder.add(builder.bitcast(polynomial, _INT_VECTOR), exponent), _FLOAT_VECTOR)


@define_intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """Compute 2^x for x <= 120, with a relative error of 3e-6. The result is at least 2^-60."""
    return _define_vector_op(_VECTOR, _emit_exp2, vector)


@define_intrinsic
def exp(_: Any, vector: Any) -> Any:
    """Compute e^x for x <= 80. The result is 0 below -40, so that later products are not subnormal."""

    def emit_code(builder: Any, x: Any) -> Any:
        result = _emit_exp2(builder, builder.fmul(x, _FLOAT_VECTOR(LOG2_E)))
        return builder.select(builder.fcmp_ordered("<", x, _FLOAT_VECTOR(-40.0)), _FLOAT_VECTOR(0.0), result)

    return _define_vector_op(_VECTOR, emit_code, vector)


@inline_kernel
def sigmoid(vector: Any) -> Any:
    return splat(1) / (exp(maximum(-30, vector) * -1) + 1)


@inline_kernel
def tanh(vector: Any) -> Any:
    return fma(sigmoid(vector * 2), 2, -1)
