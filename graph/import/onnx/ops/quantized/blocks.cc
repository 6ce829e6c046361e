// ONNX Runtime's ops on weights that are quantised in blocks.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/quantized/quantize.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/narrow.h"
#include "graph/ops/quantized/quantize.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// `bits` and `block_size`, for bytes that are packed along the depth.
absl::StatusOr<ops::NarrowMatrix> PackedMatrix(NodeContext& n, int64_t block) {
  const int64_t bits = n.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) return Unsupported(bits, " bits");
  RETURN_IF_ERROR(CheckBlockSize(block));
  return ops::NarrowMatrix{.by_column = true,
                           .block = block,
                           .bits = static_cast<int>(bits),
                           .packed = true};
}

// Codes, scales and zero points after `first`. Both ops reshape them alike, so
// that a table which is also an output layer stays one weight.
Value AddNarrow(Operation operation, Value first, int64_t columns, Value codes,
                Value scales, Value zeros) {
  const auto matrix = [&](Value x) { return Reshape(x, {columns, -1}); };
  if (zeros.rank() != 0) zeros = matrix(zeros);
  return first.node().Add(std::move(operation),
                          {first, matrix(codes), AsFloat(matrix(scales)),
                           IsFloat(zeros.dtype()) ? AsFloat(zeros) : zeros});
}

// The first `count` fields of `bits` bits along the last axis, lowest first.
Value Unpack(Value bytes, int64_t bits, Value count) {
  LoweringContext& n = bytes.node();
  const Value place = Iota(count) * n.IntLiteral(bits);
  const Value byte = place / n.IntLiteral(8);
  const Value shifts = Cast(place - byte * n.IntLiteral(8), DType::kUint8);
  return Binary(ops::kBitwiseAnd,
                Binary(ops::kShiftRight, Gather(bytes, byte, -1), shifts),
                bytes.Like((1 << bits) - 1));
}

// Whether g_idx only says what holds without it, as GPTQ's often does.
bool IsInOrder(Value groups, const ops::NarrowMatrix& matrix) {
  const Tensor* known = groups.constant();
  if (!known || known->dtype() != DType::kInt32 || known->size() < matrix.depth)
    return false;
  for (int64_t row = 0; row < matrix.depth; ++row) {
    if (known->data<int32_t>()[row] != row / matrix.block) return false;
  }
  return true;
}

// The floats [columns, depth] of a matrix in which `groups` names the block
// that scales each row.
Value Regrouped(NodeContext& n, const ops::NarrowMatrix& matrix,
                int64_t columns, Value zeros, Value groups) {
  const auto by_column = [&](Value x) { return Reshape(x, {columns, -1}); };
  const auto of_rows = [&](Value x) {
    return Gather(AsFloat(x), Slice(groups, 0, 0, matrix.depth), 1);
  };
  const Value scales = by_column(n.input(2));
  if (n.has_input(3)) {
    zeros = by_column(zeros);
    if (!IsFloat(zeros.dtype())) {
      zeros = Unpack(zeros, matrix.bits, DimAt(scales, 1));
    }
    zeros = of_rows(zeros);
  }
  const Value codes =
      Unpack(by_column(n.input(1)), matrix.bits, n.IntLiteral(matrix.depth));
  return (AsFloat(codes) - AsFloat(zeros)) * of_rows(scales);
}

absl::Status LowerMatMulNBits(NodeContext& n) {
  ASSIGN_OR_RETURN(ops::NarrowMatrix matrix,
                   PackedMatrix(n, n.Int("block_size")));
  if (n.Int("weight_prepacked", 0) != 0) return Unsupported("weight_prepacked");
  matrix.depth = n.Int("K");
  const int64_t columns = n.Int("N");
  if (matrix.depth < 1 || columns < 1)
    return Invalid("K and N must be positive");
  const Value zeros = n.has_input(3)
                          ? n.input(3)
                          : n.Scalar(DType::kUint8, 1 << (matrix.bits - 1));
  // A level is the least accuracy that will do. Like ONNX Runtime, this uses
  // the lowest only with zero points that are integers.
  const bool rounds =
      n.Int("accuracy_level", 0) == 4 && !IsFloat(zeros.dtype());
  const Value a = n.input(0);
  if (!IsHalf(a.dtype())) n.Note(ExpectDType(a.info(), DType::kFloat32, "A"));
  const Value product =
      n.has_input(4) && !IsInOrder(n.input(4), matrix)
          ? Binary(ops::kMatMul({.transpose_b = true}), AsFloat(a),
                   Regrouped(n, matrix, columns, zeros, n.input(4)))
          : AddNarrow(ops::kNarrowMatMul({.matrix = matrix,
                                          .rounds = rounds && !n.has_input(4)}),
                      AsFloat(a), columns, n.input(1), n.input(2), zeros);
  const Value y = Cast(product, a.dtype());
  return n.Yield(n.has_input(5) ? y + n.input(5) : y);
}

// A table of any rank, with blocks along any axis.
Value GatherBlocks(NodeContext& n, const ops::NarrowMatrix& format,
                   Value indices, int axis, int block_axis, Value zeros) {
  const bool own = axis == block_axis;
  const Value places =
      own ? indices / indices.Like(static_cast<double>(format.block)) : indices;
  Value codes = Gather(n.input(0), indices, axis);
  const Value scales = AsFloat(Gather(n.input(2), places, axis));
  const bool many_zeros = zeros.rank() != 0;
  if (many_zeros) zeros = Gather(zeros, places, axis);
  if (own) return (AsFloat(codes) - AsFloat(zeros)) * scales;
  if (format.packed) {
    codes = Unpack(codes, format.bits,
                   DimAt(codes, -1) * n.IntLiteral(8 / format.bits));
    if (many_zeros) zeros = Unpack(zeros, format.bits, DimAt(scales, -1));
  }
  if (block_axis > axis) block_axis -= n.input(0).rank();
  return n.Add(
      ops::kDequantizeAlong({.axis = block_axis, .block = format.block}),
      {codes, scales, zeros});
}

absl::Status LowerGatherBlockQuantized(NodeContext& n) {
  ASSIGN_OR_RETURN(ops::NarrowMatrix matrix,
                   PackedMatrix(n, n.Int("block_size", 128)));
  const Value table = n.input(0);
  const int rank = table.rank();
  if (rank < 0) return Unsupported("a table of unknown rank");
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(n.Int("gather_axis", 0), rank));
  ASSIGN_OR_RETURN(const int block_axis,
                   NormalizeAxis(n.Int("quantize_axis", 1), rank));
  matrix.packed = !n.is_four_bit(0);
  if (!matrix.packed && matrix.bits != 4)
    return Invalid("the table has 4 bits");
  if (matrix.packed) {
    RETURN_IF_ERROR(ExpectDType(table.info(), DType::kUint8, "the table"));
    if (axis != 0 || block_axis != rank - 1 || rank < 2) {
      return Invalid(
          "bytes are gathered along the first axis, in blocks along the last");
    }
  }
  const Value zeros =
      n.has_input(3)
          ? n.input(3)
          : n.Scalar(table.dtype(), matrix.packed ? 1 << (matrix.bits - 1) : 0);

  // An index that is out of range gives zeros.
  const Value given = Cast(n.input(1), DType::kInt64);
  const Value size = AsScalar(DimAt(table, axis));
  const Value none = n.IntLiteral(0);
  const Value wrapped =
      Select(Binary(ops::kLess, given, none), given + size, given);
  const Value valid =
      Binary(ops::kLogicalAnd, Binary(ops::kGreaterEqual, wrapped, none),
             Binary(ops::kLess, wrapped, size));
  const Value indices = Select(valid, wrapped, none);

  Value rows;
  if (table.info().is_static()) {
    matrix.depth = table.info().dim(-1) * (matrix.packed ? 8 / matrix.bits : 1);
  }
  if (rank == 2 && axis == 0 && block_axis == 1 && matrix.depth > 0) {
    rows = AddNarrow(ops::kGatherColumns({.matrix = matrix}), indices,
                     table.info().dim(0), table, n.input(2), zeros);
  } else {
    rows = GatherBlocks(n, matrix, indices, axis, block_axis, zeros);
  }
  Shape after;
  for (int i = axis + 1; i < rank; ++i) after.push_back(i - rank);
  return n.Yield(Cast(Select(after.empty() ? valid : ExpandDims(valid, after),
                             rows, rows.Like(0)),
                      n.input(2).dtype()));
}

}  // namespace

void AddBlockLowerings(OpTable& table) {
  table.Add("com.microsoft.GatherBlockQuantized", LowerGatherBlockQuantized);
  table.Add("com.microsoft.MatMulNBits", LowerMatMulNBits);
}

}  // namespace sluice::onnx
