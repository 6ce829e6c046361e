// The ops of ai.onnx.ml that turn a map into a row.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/containers.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/state/table.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/text/text.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

struct Entries {
  Value keys;
  Value values;
};

absl::StatusOr<Entries> EntriesOf(NodeContext& n) {
  const Value map = n.input(0);
  if (!IsMap(n.builder(), map)) return Invalid("the input must be a map");
  return Entries{map, map.WithPort(1)};
}

// A vector with the values at their positions, and `filler` elsewhere. It has
// `size` elements and one more, for the values that have no place.
Value Spread(Value values, Value positions, int64_t size, Value filler) {
  LoweringContext& n = values.node();
  return n.Add(ops::kScatterElements,
               {Fill(n.IntsLiteral({size + 1}), filler), positions, values});
}

Value Zero(NodeContext& n, DType dtype, const std::string& as_text) {
  return dtype == DType::kString ? n.Literal(Tensor::Scalar(as_text))
                                 : n.Scalar(dtype, 0);
}

// For each word, where it is listed last.
template <typename T>
std::vector<int64_t> LastPlaces(absl::Span<const T> words) {
  absl::flat_hash_map<T, int64_t> last;
  for (int64_t i = 0; i < std::ssize(words); ++i) last[words[i]] = i;
  std::vector<int64_t> places;
  for (const T& word : words) places.push_back(last[word]);
  return places;
}

absl::Status LowerDictVectorizer(NodeContext& n) {
  ASSIGN_OR_RETURN(const Entries map, EntriesOf(n));
  const auto strings = n.StringsOrNone("string_vocabulary");
  const auto integers = n.IntsOrNone("int64_vocabulary");
  const bool by_text = map.keys.dtype() == DType::kString;
  const Tensor vocabulary =
      by_text ? Tensor::Vector(strings) : Tensor::Vector(integers);
  const int64_t size = vocabulary.size();
  if (size == 0) {
    return Invalid("there is no vocabulary of ", NameOf(map.keys.dtype()));
  }
  const Value keys = by_text ? map.keys : Cast(map.keys, DType::kInt64);
  ASSIGN_OR_RETURN(const Value places, LookUp(keys, vocabulary, Positions(size),
                                              Tensor::Scalar(size)));
  const Value row =
      Spread(map.values, places, size, Zero(n, map.values.dtype(), ""));
  const std::vector<int64_t> sources =
      by_text ? LastPlaces(strings) : LastPlaces(integers);
  const bool distinct = sources == Positions(size).values<int64_t>();
  return n.Yield(ExpandDims(
      distinct ? Slice(row, 0, 0, size) : Gather(row, n.IntsLiteral(sources)),
      {0}));
}

// Text is written as in ONNX Runtime: with six decimals, and "0.f" in a gap.
absl::Status LowerCastMap(NodeContext& n) {
  ASSIGN_OR_RETURN(const Entries map, EntriesOf(n));
  if (map.keys.dtype() != DType::kInt64) {
    return Invalid("the keys must be int64, not ", NameOf(map.keys.dtype()));
  }
  constexpr DType kDTypes[] = {DType::kFloat32, DType::kString, DType::kInt64};
  const DType dtype =
      kDTypes[n.Choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  Value row = dtype == DType::kString && IsFloat(map.values.dtype())
                  ? Unary(ops::kFormatNumber({.notation = "f"}), map.values)
                  : Cast(map.values, dtype);
  const int64_t size = n.Int("max_map", 1);
  if (n.Choice("map_form", {"DENSE", "SPARSE"}) == 1) {
    if (size < 1 || size > INT32_MAX)
      return Invalid("max_map cannot be ", size);
    const Value keys = Checked(
        map.keys, Binary(ops::kGreaterEqual, map.keys, map.keys.Like(0)),
        "a key is negative among", map.keys);
    const Value places = Binary(ops::kMinimum, keys, n.IntLiteral(size));
    row = Slice(Spread(row, places, size, Zero(n, dtype, "0.f")), 0, 0, size);
  }
  return n.Yield(ExpandDims(row, {0}));
}

}  // namespace

void AddMapLowerings(OpTable& table) {
  table.Add("ai.onnx.ml.CastMap", LowerCastMap);
  table.Add("ai.onnx.ml.DictVectorizer", LowerDictVectorizer);
}

}  // namespace sluice::onnx
