// The blocks that a checkpoint cuts a large variable into.

#ifndef GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_SLICES_H_
#define GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_SLICES_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice::tensorflow {

struct Block {
  static constexpr int64_t kWhole = -1;

  friend bool operator==(const Block&, const Block&) = default;

  Shape starts;
  Shape lengths;  // kWhole for a whole dimension, until it is resolved
};

// The block that a slice specification (see Checkpoint::Read) names, resolved.
absl::StatusOr<Block> ParseBlock(absl::string_view slice, const Shape& shape);

// `block` with no kWhole, or an error if it does not lie inside `shape`.
absl::StatusOr<Block> ResolveBlock(Block block, const Shape& shape);

// The key in the index of one block of variable `name`.
std::string BlockKey(absl::string_view name, const Block& block);

// What two resolved blocks of one rank share; it may be empty.
Block Overlap(const Block& a, const Block& b);

// Copies the overlap between tensors of one dtype that hold these blocks.
void CopyOverlap(const Tensor& from, const Block& from_block, Tensor& to,
                 const Block& to_block);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_SLICES_H_
