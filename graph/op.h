// The definition of an op. The ops themselves are in graph/ops/, by family.

#ifndef GRAPH_OP_H_
#define GRAPH_OP_H_

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/attrs.h"
#include "graph/tensor/tensor_info.h"

namespace sluice {

// What a shape rule reads and writes.
class ShapeContext {
 public:
  ShapeContext(const Attrs& attrs, absl::Span<const TensorInfo* const> inputs,
               absl::Span<TensorInfo> outputs)
      : attrs_(attrs), inputs_(inputs), outputs_(outputs) {}

  // The struct that the op declares.
  template <typename Struct>
  const Struct& attrs() const {
    return attrs_.As<Struct>();
  }
  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const TensorInfo& input(int i) const { return *inputs_[i]; }
  absl::Span<const TensorInfo* const> inputs() const { return inputs_; }
  // The value of input i, or null if it is not known.
  const Tensor* value(int i) const { return inputs_[i]->value.get(); }

  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  // Starts as unknown.
  TensorInfo& output(int i = 0) { return outputs_[i]; }

 private:
  const Attrs& attrs_;
  absl::Span<const TensorInfo* const> inputs_;
  absl::Span<TensorInfo> outputs_;
};

// Checks a node's inputs and describes its outputs. The same rule runs while
// compiling, when any dtype, rank or value may be unknown and any dimension a
// formula, and before a kernel is prepared, when all dtypes and shapes and the
// values of the `shape_inputs` are known. So kernels repeat none of its checks.
//
// It fails only if the node is sure to fail, says only what is wrong (the
// caller adds the node and its input types), and never contradicts what it
// would say if it knew more. A dimension that depends on the data stays
// unknown, and the kernel then allocates that output. A check may look at
// numbers alone, but an output should be described by Dims: one that is unknown
// while compiling has no place in the arena.
using ShapeRule = absl::Status (*)(ShapeContext&);

// As `max_inputs`: no limit. As `num_outputs`: the attrs have that field.
inline constexpr int kVariadic = std::numeric_limits<int>::max();

// A mask of input positions. Bit 31 stands for every input from 31 on.
template <typename... Positions>
constexpr uint32_t InputMask(Positions... positions) {
  return ((uint32_t{1} << positions) | ... | 0);
}
constexpr bool InMask(uint32_t mask, int position) {
  return (mask >> (position < 31 ? position : 31) & 1) != 0;
}

// An op is identified by its address: `node.op == &ops::kAdd`.
struct Op {
  enum Traits : uint32_t {
    // Has effects, or results that its inputs do not determine: it is never
    // folded, shared or dropped.
    kStateful = 1 << 0,
    // Cannot fail once its shape rule has passed, so it may be dropped if
    // nothing reads it. Not so Gather, or integer division.
    kTotal = 1 << 1,
    // Its kernel may answer with views of input 0.
    kMayView = 1 << 2,
    // Computes on numbers, so float16 reaches its kernel as float32.
    kWidensFloat16 = 1 << 3,
    // Its inputs broadcast, and each element of its result depends on their
    // elements at that position alone.
    kElementwise = 1 << 4,
    // Only copies elements of its inputs, whatever their dtype.
    kMovesElements = 1 << 5,
    // Its rule makes every check on Dims, so the assumptions prove that it
    // passes.
    // kElementwise implies it.
    kChecksDims = 1 << 6,
    // Its kernel packs constant matrices, and is given them as Weights.
    kPacks = 1 << 7,
    // Its result may continue input 0 where that lies, and so is in no arena.
    kExtends = 1 << 8,
  };

  bool is(Traits trait) const { return (traits & trait) != 0; }

  const char* name;
  int min_inputs = 1;
  int max_inputs = min_inputs;
  int num_outputs = 1;
  ShapeRule rule;
  uint32_t traits = 0;
  // The inputs whose values the rule or the kernel's preparation needs, such
  // as axes and sizes. If one changes, the kernel is prepared again.
  uint32_t shape_inputs = 0;
  Attrs (*default_attrs)() = nullptr;  // set for an OpWith
};

// An op with the attrs for one node.
struct Operation {
  // NOLINTNEXTLINE: an op alone stands for itself with its default attrs.
  Operation(const Op& op)
      : op(&op), attrs(op.default_attrs ? op.default_attrs() : Attrs()) {}
  // For attrs from a node of an op with the same struct.
  Operation(const Op& op, Attrs attrs) : op(&op), attrs(std::move(attrs)) {}

  const Op* op;
  Attrs attrs;
};

// An op that has parameters. They are a struct, which its importers, its rule
// and its kernel share:
//
//   builder.Add(ops::kGather({.axis = 1}), {x, indices});
//   context.attrs<ops::GatherAttrs>().axis
//
// Fields may be numbers, enums, strings, Tensors and pointers, and optionals,
// containers and structs of these. Define the op with graph/attrs_box.h.
template <typename Struct>
struct OpWith : Op {
  Operation operator()(Struct attrs) const {
    return {*this, box(std::move(attrs))};
  }

  Attrs (*box)(Struct&&);
};

// Checks the number of inputs, runs the rule and checks its answer against the
// limits. `outputs` has one element for each output of the node.
absl::Status ApplyShapeRule(const Op& op, const Attrs& attrs,
                            absl::Span<const TensorInfo* const> inputs,
                            absl::Span<TensorInfo> outputs);

// The same for a node that may never run. If the rule fails, that is for the
// run to report: the outputs keep their dtypes at most, and the result is
// false.
bool DescribeOutputs(const Op& op, const Attrs& attrs,
                     absl::Span<const TensorInfo* const> inputs,
                     absl::Span<TensorInfo> outputs);

// How many outputs a node of this op has.
absl::StatusOr<int> CountOutputs(const Op& op, const Attrs& attrs);

// Helpers for rules.

// Turns an axis in [-rank, rank) into one in [0, rank).
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);
// NumPy's broadcast of two shapes, in the dtype of `a`.
absl::StatusOr<TensorInfo> Broadcast(const TensorInfo& a, const TensorInfo& b);
// The one dtype of inputs [begin, end); kUnknown if none of them knows it.
absl::StatusOr<DType> CommonDType(const ShapeContext& context, int begin,
                                  int end);
// Two descriptions of one dimension as one, or an error if they differ.
absl::StatusOr<Dim> MergeDims(const Dim& a, const Dim& b);
// These pass if what they check is unknown. `what` names the input.
absl::Status ExpectRank(const TensorInfo& info, int rank, const char* what);
absl::Status ExpectDType(const TensorInfo& info, DType dtype, const char* what);
absl::Status ExpectInteger(const TensorInfo& info, const char* what);

}  // namespace sluice

#endif  // GRAPH_OP_H_
