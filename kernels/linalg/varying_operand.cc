#include "kernels/linalg/varying_operand.h"

#include "kernels/simd/row_product.h"

namespace sluice {
namespace {

constexpr int64_t kMostUnpackedRows = 2;
// An unpacked product runs on one thread, and cannot be cancelled.
constexpr int64_t kMostUnpackedFloats = int64_t{1} << 20;

}  // namespace

VaryingOperand::VaryingOperand(const Matrices& b, int64_t rows)
    : layout_(b.AsWeights()),
      is_packed_(rows > kMostUnpackedRows || b.rows == 0 ||
                 b.columns > kMostUnpackedFloats / b.rows ||
                 (b.row_stride != 1 && b.column_stride != 1)) {}

int64_t VaryingOperand::scratch_size() const {
  return is_packed_ ? simd::PackedSize(layout_.depth, layout_.columns) : 0;
}

const float* VaryingOperand::Load(const float* b, float* scratch) const {
  if (!is_packed_) return b;
  simd::PackColumns(b, layout_, 0, layout_.columns, scratch);
  return scratch;
}

void VaryingOperand::Multiply(const simd::GemmArgs& args, int64_t rows) const {
  if (is_packed_) return simd::Gemm(args, {0, rows, 0, args.columns});
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row * args.c_stride;
    simd::RowProduct({.a = args.a + row * args.rows.strides.back(),
                      .b = args.packed_b,
                      .layout = layout_,
                      .c = args.c + at,
                      .epilogue = args.epilogue.At(at, 0)});
  }
}

}  // namespace sluice
