#include "graph/import/onnx/ops/linalg/cache_format.h"

#include "graph/import/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// Four bits hold a number plus this. The low half of a byte comes first.
constexpr int kHalfByteZero = 8;

}  // namespace

CacheFormat::CacheFormat(LoweringContext& n, const char* kind, int cache,
                         int scale) {
  enum { kNone, kPerTensor, kPerChannel };
  const int choice = n.Choice(kind, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  const int64_t bits = n.Int("kv_cache_bit_width", 0);
  if (choice == kNone) {
    n.IgnoreInput(scale);
    return;
  }
  const DType dtype = n.input(cache).dtype();
  if ((bits != 8 || dtype != DType::kInt8) &&
      (bits != 4 || dtype != DType::kUint8)) {
    n.Note(Unsupported("kv_cache_bit_width ", bits, " with a cache of ",
                       NameOf(dtype)));
    return;
  }
  bits_ = bits;
  const Value given = Cast(n.input(scale), DType::kFloat32);
  scale_ = choice == kPerTensor
               ? AsScalar(given)
               : Reshape(given, {n.Int("kv_num_heads"), 1, -1});
}

Value CacheFormat::Store(Value floats) const {
  if (bits_ == 0) return floats;
  const Value x = Cast(floats, DType::kFloat32);
  const double limit = 1 << (bits_ - 1);
  const Value codes = x.node().Add(
      ops::kClip,
      {Unary(ops::kRound, x * Binary(ops::kDivNoNan, x.Like(1), scale_)),
       x.Like(-limit), x.Like(limit - 1)});
  if (bits_ == 8) return Cast(codes, DType::kInt8);
  const Value pairs = Reshape(
      codes + kHalfByteZero,
      Concat({ShapeOf(x, 0, 3), DimAt(x, 3) / 2, x.node().IntsLiteral({2})}));
  return Cast(Pick(pairs, 0, 4) + Pick(pairs, 1, 4) * 16, DType::kUint8);
}

Value CacheFormat::Load(Value stored, DType dtype) const {
  if (bits_ == 0) return stored;
  Value codes = Cast(stored, DType::kFloat32);
  if (bits_ == 4) {
    const Value high = Unary(ops::kFloor, codes / 16);
    const Value pairs =
        Binary(ops::kStack({.axis = 4}), codes - high * 16, high);
    codes =
        Reshape(pairs, Concat({ShapeOf(stored, 0, 3), DimAt(stored, 3) * 2})) -
        kHalfByteZero;
  }
  return Cast(codes * scale_, dtype);
}

}  // namespace sluice::onnx
