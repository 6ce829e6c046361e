// ONNX Runtime's MatMulBnb4, whose weights are 4-bit indices into a fixed list
// of numbers, scaled in blocks.

#include <array>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/quantized/quantize.h"
#include "graph/ops/linalg/matmul.h"

namespace sluice::onnx {
namespace {

using Codebook = std::array<float, 16>;

// By quant_type: the 4-bit floats of bitsandbytes over the greatest of them,
// and NormalFloat4 (arXiv:2305.14314).
constexpr Codebook kCodebooks[] = {
    {0, 0.0625F / 12, 8.0F / 12, 1, 4.0F / 12, 6.0F / 12, 2.0F / 12, 3.0F / 12,
     -0.0F, -0.0625F / 12, -8.0F / 12, -1, -4.0F / 12, -6.0F / 12, -2.0F / 12,
     -3.0F / 12},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
     -0.091050036F, 0, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F,
     0.44070983F, 0.562617F, 0.72295684F, 1}};

// The two numbers that each byte stands for, its high half first.
Value Pairs(LoweringContext& n, const Codebook& codebook) {
  std::vector<float> pairs;
  for (const float first : codebook) {
    for (const float second : codebook)
      pairs.insert(pairs.end(), {first, second});
  }
  return Reshape(n.Literal(Tensor::Vector<float>(pairs)), {-1, 2});
}

absl::Status LowerMatMulBnb4(NodeContext& n) {
  n.Ignore({"training_mode"});  // it only keeps more for the gradient
  const int64_t type = n.Int("quant_type");
  if (type < 0 || type >= std::ssize(kCodebooks)) {
    return Unsupported("quant_type ", type);
  }
  const int64_t block = n.Int("block_size");
  RETURN_IF_ERROR(CheckBlockSize(block));
  const int64_t rows = n.Int("N");
  const int64_t depth = n.Int("K");
  if (rows < 1 || depth < 1 || rows > INT32_MAX || depth > INT32_MAX) {
    return Invalid("K and N must be from 1 to ", INT32_MAX);
  }
  RETURN_IF_ERROR(ExpectDType(n.input(1).info(), DType::kUint8, "B"));

  // Blocks run on from one row into the next, and the last may be short.
  const int64_t size = rows * depth;
  const int64_t bytes = (size + 1) / 2;
  const int64_t blocks = (size + block - 1) / block;
  const Value codes = PadEnd(Reshape(n.input(1), {bytes}), 0,
                             n.IntsLiteral({blocks * block / 2 - bytes}), 0);
  const Value numbers = Gather(Pairs(n, kCodebooks[type]), codes);
  const Value scaled = Reshape(numbers, {blocks, block}) *
                       Reshape(Cast(n.input(2), DType::kFloat32), {blocks, 1});
  const Value weights =
      Reshape(Slice(AsVector(scaled), 0, 0, size), {rows, depth});
  const Value a = n.input(0);
  return n.Yield(Binary(ops::kMatMul({.transpose_b = n.Bool("transB", true)}),
                        a, Cast(weights, a.dtype())));
}

}  // namespace

void AddCodebookLowerings(OpTable& table) {
  table.Add("com.microsoft.MatMulBnb4", LowerMatMulBnb4);
}

}  // namespace sluice::onnx
