#include "graph/import/tensorflow/saved_model/checkpoint_slices.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {
namespace {

// Keys sort as their numbers do: a number of n bytes is big-endian and starts
// with n one bits. Those here are -1 or within the limit on dimensions.
void AppendOrdered(int64_t number, std::string& key) {
  if (number == Block::kWhole) {
    key += '\x7F';
    return;
  }
  int bytes = 1;
  while (number >> (7 * bytes - 1) != 0) ++bytes;
  number |= ((int64_t{1} << bytes) - 1) << 7 * bytes;
  while (bytes-- > 0) key += static_cast<char>(number >> 8 * bytes);
}

// Where the element at `position` of the whole lies in a tensor for `block`.
int64_t OffsetIn(const Block& block, const Shape& position) {
  int64_t offset = 0;
  for (size_t i = 0; i < position.size(); ++i) {
    offset = offset * block.lengths[i] + position[i] - block.starts[i];
  }
  return offset;
}

}  // namespace

absl::StatusOr<Block> ParseBlock(absl::string_view slice, const Shape& shape) {
  if (slice.empty()) return Block{Shape(shape.size(), 0), shape};
  const absl::Status mismatch = Invalid(
      "slice '", slice, "' does not fit the shape ", ShapeString(shape));
  if (!absl::ConsumePrefix(&slice, absl::StrJoin(shape, " ") + " ")) {
    return mismatch;
  }
  Block block;
  for (const absl::string_view extent : absl::StrSplit(slice, ':')) {
    int64_t& start = block.starts.emplace_back(0);
    int64_t& length = block.lengths.emplace_back(Block::kWhole);
    const std::pair<absl::string_view, absl::string_view> numbers =
        absl::StrSplit(extent, ',');
    if (extent != "-" && !(absl::SimpleAtoi(numbers.first, &start) &&
                           absl::SimpleAtoi(numbers.second, &length))) {
      return mismatch;
    }
  }
  return ResolveBlock(std::move(block), shape);
}

absl::StatusOr<Block> ResolveBlock(Block block, const Shape& shape) {
  bool inside = block.starts.size() == shape.size();
  for (size_t i = 0; inside && i < shape.size(); ++i) {
    int64_t& length = block.lengths[i];
    if (length == Block::kWhole) length = shape[i];
    inside = block.starts[i] >= 0 && length >= 0 &&
             block.starts[i] <= shape[i] - length;
  }
  if (!inside) return Invalid("a slice lies outside ", ShapeString(shape));
  return block;
}

std::string BlockKey(absl::string_view name, const Block& block) {
  std::string key(1, '\0');
  for (const char c : name) {
    key += c;
    if (c == '\0' || c == '\xFF') key += static_cast<char>(~c);
  }
  key.append("\0\1", 2);
  if (!block.starts.empty()) key += '\1';  // the rank's own length
  key += static_cast<char>(block.starts.size());
  for (size_t i = 0; i < block.starts.size(); ++i) {
    AppendOrdered(block.starts[i], key);
    AppendOrdered(block.lengths[i], key);
  }
  return key;
}

Block Overlap(const Block& a, const Block& b) {
  Block shared = a;
  for (size_t i = 0; i < a.starts.size(); ++i) {
    const int64_t end =
        std::min(a.starts[i] + a.lengths[i], b.starts[i] + b.lengths[i]);
    shared.starts[i] = std::max(a.starts[i], b.starts[i]);
    shared.lengths[i] = std::max<int64_t>(end - shared.starts[i], 0);
  }
  return shared;
}

void CopyOverlap(const Tensor& from, const Block& from_block, Tensor& to,
                 const Block& to_block) {
  const Block shared = Overlap(from_block, to_block);
  const int64_t row = shared.lengths.empty() ? 1 : shared.lengths.back();
  const int64_t total = NumElements(shared.lengths);
  const size_t width = DTypeSize(to.dtype());
  Shape position = shared.starts;
  for (int64_t done = 0; done < total; done += row) {
    int64_t rest = done;
    for (size_t i = position.size(); i-- > 0; rest /= shared.lengths[i]) {
      position[i] = shared.starts[i] + rest % shared.lengths[i];
    }
    CopyElements(
        to.dtype(), from.data<char>() + OffsetIn(from_block, position) * width,
        to.mutable_data<char>() + OffsetIn(to_block, position) * width, row);
  }
}

}  // namespace sluice::tensorflow
