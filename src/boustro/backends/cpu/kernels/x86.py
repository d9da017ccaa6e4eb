"""An int8 matmul micro-kernel for Numba, built on the byte multiply-add instructions of x86.

Weights are packed into *panels*. A panel holds the weights of 16 outputs, plus `ZERO_POINT`, as unsigned
bytes. Each cache line holds four consecutive inputs for each of the 16 outputs: one instruction's operand.

Without VNNI, the instruction returns 16-bit sums of two products, and widening each result would halve the
throughput. They are therefore accumulated in 16 bits over a *block* of `BLOCK_SIZE` inputs, in two halves:
the inputs i with `i % 4 < 2`, and the others. An accumulator may wrap around, but its final value is correct
if the exact sum fits. By the Cauchy-Schwarz inequality, it fits if the product of the L2 norms of that half
block's weights and inputs is less than 2^15.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from boustro.arrays import Int32Array
from boustro.system.simd import LANES, call_llvm_intrinsic, define_intrinsic, inline_kernel

CACHE_LINE_BYTES = 64
BLOCK_SIZE = 64
ZERO_POINT = 64

_CPU_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")  # of Numba's target
_REGISTER_BITS = 512 if "+avx512vnni" in _CPU_FEATURES else 256
_HAS_VNNI = "+avx512vnni" in _CPU_FEATURES or "+avxvnni" in _CPU_FEATURES

_INSTRUCTION_SET_BY_FEATURE = {"+avx512vnni": "AVX-512 VNNI", "+avxvnni": "AVX VNNI", "+avx2": "AVX2"}
# The fastest available instruction set, or None if this module cannot be used on the CPU.
INSTRUCTION_SET = next(
    (name for feature, name in _INSTRUCTION_SET_BY_FEATURE.items() if feature in _CPU_FEATURES), None
)

# The largest tile whose accumulators all stay in registers.
TILE_ROWS = 6
TILE_PANELS = 4 if _REGISTER_BITS == 512 else 1

_INT8, _INT32, _INT64 = (ir.IntType(bits) for bits in (8, 32, 64))
_INT8_VECTOR, _INT16_VECTOR, _INT32_VECTOR = (
    ir.VectorType(ir.IntType(bits), _REGISTER_BITS // bits) for bits in (8, 16, 32)
)


@inline_kernel
def update_compensation(
    compensation: Int32Array, row: int, block: int, first_half_sum: int, second_half_sum: int
) -> None:
    """Set the initial accumulator value that cancels `ZERO_POINT`, from the sums of a block's inputs.

    With VNNI there is one 32-bit value per row. Otherwise there are two 16-bit values per row and block.
    """
    if _HAS_VNNI:
        previous = compensation[row, 0] if block else 0
        compensation[row, 0] = previous - ZERO_POINT * (first_half_sum + second_half_sum)
    else:
        compensation[row, block] = (-ZERO_POINT * first_half_sum & 0xFFFF) | (
            -ZERO_POINT * second_half_sum << 16
        )


def _emit_multiply_add(builder: Any, sums: Any, weights: Any, inputs: Any) -> Any:
    if _HAS_VNNI:
        name = f"x86.avx512.vpdpbusd.{_REGISTER_BITS}"
        return call_llvm_intrinsic(builder, name, _INT32_VECTOR, sums, weights, inputs)
    products = call_llvm_intrinsic(builder, "x86.avx2.pmadd.ub.sw", _INT16_VECTOR, weights, inputs)
    sums = builder.add(sums, products)
    # The empty assembly stops LLVM from reassociating the additions, which would spill registers.
    return builder.asm(ir.FunctionType(_INT16_VECTOR, [_INT16_VECTOR]), "", "=x,0", [sums], side_effect=True)


class _MatrixPointer:
    """Emits accesses to a 2-D array by row, relative to `start_row`, and by byte offsets within the row."""

    def __init__(self, builder: Any, array: Any, start_row: Any) -> None:
        self._builder = builder
        self.row_stride, _ = cgutils.unpack_tuple(builder, array.strides)
        data = builder.bitcast(array.data, _INT8.as_pointer())
        self._base = self._add_offset(data, builder.mul(start_row, self.row_stride))

    def _add_offset(self, address: Any, byte_offset: Any) -> Any:
        return self._builder.gep(address, [byte_offset], source_etype=_INT8)

    def get_address(self, llvm_type: Any, row: int, *byte_offsets: Any) -> Any:
        address = self._add_offset(self._base, self._builder.mul(_INT64(row), self.row_stride))
        for byte_offset in byte_offsets:
            address = self._add_offset(address, byte_offset)
        return self._builder.bitcast(address, llvm_type.as_pointer())

    def load(self, llvm_type: Any, row: int, *byte_offsets: Any) -> Any:
        return self._builder.load(self.get_address(llvm_type, row, *byte_offsets), align=1, typ=llvm_type)

    def store(self, value: Any, row: int, *byte_offsets: Any) -> None:
        self._builder.store(value, self.get_address(value.type, row, *byte_offsets), align=1)

    def load_broadcast(self, llvm_type: Any, row: int, *byte_offsets: Any) -> Any:
        """Load four bytes, and repeat them to fill a register of `llvm_type`."""
        builder = self._builder
        vector = builder.insert_element(_INT32_VECTOR(None), self.load(_INT32, row, *byte_offsets), _INT32(0))
        return builder.bitcast(builder.shuffle_vector(vector, vector, _INT32_VECTOR(None)), llvm_type)


def _emit_tile(
    builder: Any,
    row_count: int,
    inputs: _MatrixPointer,
    compensation: _MatrixPointer,
    panels: _MatrixPointer,
    out: _MatrixPointer,
    prefetch_offset: Any,
) -> None:
    """Emit the matmul of `row_count` input rows by `TILE_PANELS` panels."""
    # Each weight register holds part of a panel's cache line, and has one accumulator per input row.
    registers = [
        (panel, byte_offset)
        for panel in range(TILE_PANELS)
        for byte_offset in range(0, CACHE_LINE_BYTES, _REGISTER_BITS // 8)
    ]
    out_locations = [
        (row, _INT64(CACHE_LINE_BYTES * panel + byte_offset))
        for row in range(row_count)
        for panel, byte_offset in registers
    ]
    input_size = builder.udiv(panels.row_stride, _INT64(LANES))

    def emit_accumulation(start: Any, stop: Any) -> list[Any]:
        """Emit the loop over the inputs from `start` to `stop`, and return the sums for `out_locations`."""
        accumulator_type = _INT32_VECTOR if _HAS_VNNI else _INT16_VECTOR
        compensation_offset = builder.udiv(start, _INT64(BLOCK_SIZE // 4))  # four bytes per block
        initial_sums = [
            compensation.load_broadcast(accumulator_type, row, compensation_offset)
            for row in range(row_count)
        ]
        accumulators = [
            [cgutils.alloca_once_value(builder, sums) for _ in registers] for sums in initial_sums
        ]
        with cgutils.for_range_slice(builder, start, stop, _INT64(LANES)) as (column, _):
            for unrolled_column in range(0, LANES, 4):
                line_offsets = builder.mul(column, _INT64(LANES)), _INT64(unrolled_column * LANES)
                _emit_prefetch(builder, panels.get_address(_INT8, 0, prefetch_offset, *line_offsets))
                weights = [
                    panels.load(_INT8_VECTOR, panel, *line_offsets, _INT64(byte_offset))
                    for panel, byte_offset in registers
                ]
                for row, row_accumulators in enumerate(accumulators):
                    four_inputs = inputs.load_broadcast(_INT8_VECTOR, row, column, _INT64(unrolled_column))
                    for accumulator, weight in zip(row_accumulators, weights, strict=True):
                        sums = _emit_multiply_add(builder, builder.load(accumulator), weight, four_inputs)
                        builder.store(sums, accumulator)
        return [
            builder.load(accumulator) for row_accumulators in accumulators for accumulator in row_accumulators
        ]

    if _HAS_VNNI:
        for location, sums in zip(out_locations, emit_accumulation(_INT64(0), input_size), strict=True):
            out.store(sums, *location)
        return
    for location in out_locations:
        out.store(_INT32_VECTOR(0), *location)
    with cgutils.for_range_slice(builder, _INT64(0), input_size, _INT64(BLOCK_SIZE)) as (start, _):
        stop = call_llvm_intrinsic(
            builder, "smin.i64", _INT64, builder.add(start, _INT64(BLOCK_SIZE)), input_size
        )
        for location, sums in zip(out_locations, emit_accumulation(start, stop), strict=True):
            widened = call_llvm_intrinsic(builder, "x86.avx2.pmadd.wd", _INT32_VECTOR, sums, _INT16_VECTOR(1))
            out.store(builder.add(widened, out.load(_INT32_VECTOR, *location)), *location)


def _emit_prefetch(builder: Any, address: Any) -> None:
    """Prefetch data for reading, into the L2 cache."""
    call_llvm_intrinsic(builder, "prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(2), _INT32(1))


@define_intrinsic
def matmul_tile(
    _: Any,
    inputs: Any,
    compensation: Any,
    start_row: Any,
    row_count: Any,
    panels: Any,
    start_panel: Any,
    prefetch_distance: Any,
    out: Any,
) -> Any:
    """Multiply `row_count` rows of int8 `inputs` by `TILE_PANELS` panels, into the first rows of int32 `out`.

    Also prefetch the panel `start_panel + prefetch_distance`, which need not exist.
    """

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def create_pointer(index: int, row: Any) -> _MatrixPointer:
            array = context.make_array(signature.args[index])(context, builder, args[index])
            return _MatrixPointer(builder, array, row)

        _, _, row_value, row_count_value, _, panel_value, distance_value, _ = args
        input_pointer = create_pointer(0, row_value)
        compensation_pointer = create_pointer(1, row_value)
        panel_pointer = create_pointer(4, panel_value)
        out_pointer = create_pointer(7, _INT64(0))
        prefetch_offset = builder.mul(distance_value, panel_pointer.row_stride)
        for count in range(1, TILE_ROWS + 1):  # one unrolled variant per row count
            with builder.if_then(builder.icmp_signed("==", row_count_value, _INT64(count))):
                _emit_tile(
                    builder,
                    count,
                    input_pointer,
                    compensation_pointer,
                    panel_pointer,
                    out_pointer,
                    prefetch_offset,
                )
        return context.get_dummy_value()

    int64 = types.int64
    return types.void(inputs, compensation, int64, int64, panels, int64, int64, out), generate_code
