// ONNX Runtime's MultiHeadAttention, and DecoderMaskedMultiHeadAttention, which
// is its form for one step of a search.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/import/onnx/ops/linalg/key_mask.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// The inputs that both ops have in the same place, and the others.
enum Input { kQ, kK, kV, kBeams = 9 };
struct Places {
  int offsets;
  int mask;
  int bias;
  int past;  // the keys, followed by the values and the length in use
};

// The last operand that is given may hold those after it too, as
// [batch, time, heads, operands, depth].
Value Unpacked(NodeContext& n, Input i) {
  const Input last = n.has_input(kV) ? kV : n.has_input(kK) ? kK : kQ;
  if (i < last || last == kV) return n.input(i);
  const Value packed = n.input(last);
  const Value shape =
      Concat({ShapeOf(packed, 0, 2), HeadCount(n, "num_heads"),
              n.IntsLiteral({kV + 1 - last}), DimAt(packed, 4)});
  const Value x = Pick(Reshape(packed, shape), i - last, 3);
  return Reshape(x, Concat({ShapeOf(x, 0, 2), DimAt(x, 2) * DimAt(x, 3)}));
}

// Adds their parts of input `offsets` to the operands, and splits the heads.
Attention WithOffsets(Value queries, Value keys, Value values, int offsets) {
  LoweringContext& n = queries.node();
  const auto shifted = [&](Value x, Input i) {
    // Keys and values with their heads apart are cached, offsets included.
    if (!n.has_input(offsets) || x.rank() == 4) return x;
    const Value start = DimAt(queries, 2) * i;
    const Value part = Slice(n.input(offsets), 0, start, start + DimAt(x, -1));
    return x + (x.rank() < 0 ? Select(HasRank(x, 3), part, x.Like(0)) : part);
  };
  const Value heads = HeadCount(n, "num_heads");
  return {SplitHeads(shifted(queries, kQ), heads),
          SplitHeadsIfJoined(shifted(keys, kK), heads),
          SplitHeadsIfJoined(shifted(values, kV), heads)};
}

// In a step of a beam search, each row of the past comes from the beam that
// kBeams[batch / width, width, rows] names. A prompt has no beams yet.
Value FollowBeams(Value past) {
  LoweringContext& n = past.node();
  if (!n.has_input(kBeams)) return past;
  const Value beams = Cast(n.input(kBeams), DType::kInt64);
  const Value width = DimAt(beams, 1);
  const Value entries = Iota(DimAt(past, 0));
  const Value used = Slice(beams, 2, n.IntsLiteral({0}), DimAt(past, 2));
  const Value by_row = Transpose(
      Reshape(used, Concat({DimAt(past, 0), DimAt(past, 2)})), {1, 0});
  const Value is_step =
      Binary(ops::kEqual, DimAt(n.input(kQ), 1), n.IntLiteral(1));
  const Value sources =
      Select(is_step, entries / width * width + by_row, entries);
  return Transpose(Binary(ops::kGather({.axis = 1, .batch_dims = 1}),
                          Transpose(past, {2, 0, 1, 3}), sources),
                   {1, 2, 0, 3});
}

// Prepends the rows that are in use of a past with room to spare. Returns that
// past with the new steps written after them.
Outputs PrependBuffers(Attention& attention, int past) {
  LoweringContext& n = attention.keys().node();
  const Value keys = n.input(past);
  const Value values = n.input(past + 1);
  const Value steps = DimAt(attention.keys(), 2);
  const Value length = AtMost(AsVector(Cast(n.input(past + 2), DType::kInt64)),
                              DimAt(keys, 2) - steps);
  const auto used = [&](Value buffer) {
    return Slice(buffer, 2, n.IntsLiteral({0}), length);
  };
  const auto written = [&](Value buffer, Value added) {
    const Value spare =
        Slice(buffer, 2, length + steps, n.IntsLiteral({kToEnd}));
    return Reshape(Concat({used(buffer), added, spare}, 2), ShapeOf(buffer));
  };
  Outputs buffers = {written(keys, attention.keys()),
                     written(values, attention.values())};
  attention.Prepend(FollowBeams(used(keys)), FollowBeams(used(values)));
  return buffers;
}

absl::Status Attend(NodeContext& n, Value queries, Value keys, Value values,
                    const Places& at) {
  Attention attention = WithOffsets(queries, keys, values, at.offsets);
  Outputs present;
  if (!n.has_input(at.past)) {
    n.IgnoreInput(at.past + 2);  // these two describe the past
    n.IgnoreInput(kBeams);
  } else if (n.has_input(at.past + 2)) {
    present = PrependBuffers(attention, at.past);
  } else {
    attention.Prepend(n.input(at.past), n.input(at.past + 1));
  }
  if (present.empty()) present = {attention.keys(), attention.values()};
  MaskKeys(attention, at.mask, /*shown=*/n.wants(3));
  if (n.has_input(at.bias)) attention.AddBias(n.input(at.bias));
  const Attention::Stages s = attention.Finish({.scale = NonZeroScale(n)});
  return n.Yield({JoinHeads(s.output), present[0], present[1], s.masked});
}

absl::Status LowerMultiHeadAttention(NodeContext& n) {
  const Value queries = Unpacked(n, kQ);
  const Value keys = Unpacked(n, kK);
  return Attend(n, queries, keys, Unpacked(n, kV),
                {.offsets = 3, .mask = 4, .bias = 5, .past = 6});
}

absl::Status LowerDecoderMaskedAttention(NodeContext& n) {
  constexpr Places kAt = {.offsets = 10, .mask = 3, .bias = 4, .past = 5};
  constexpr int kBeamWidth = 8;
  // The inputs and outputs tell the first two, and kBeams's shape the width.
  n.Ignore({"past_present_share_buffer", "output_qk"});
  n.IgnoreInput(kBeamWidth);
  if (n.has_input(kK)) {
    return Attend(n, n.input(kQ), n.input(kK), n.input(kV), kAt);
  }
  const Value parts =
      Unary(ops::kSplit({.axis = 2, .num_outputs = 3}), n.input(kQ));
  return Attend(n, parts, parts.WithPort(kK), parts.WithPort(kV), kAt);
}

}  // namespace

void AddMultiHeadAttentionLowerings(OpTable& table) {
  table.Add("com.microsoft.DecoderMaskedMultiHeadAttention",
            LowerDecoderMaskedAttention);
  table.Add("com.microsoft.MultiHeadAttention", LowerMultiHeadAttention);
}

}  // namespace sluice::onnx
