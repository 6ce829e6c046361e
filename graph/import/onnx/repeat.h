// The one loop that Loop, Scan, SequenceMap and the recurrent layers lower to.

#ifndef GRAPH_IMPORT_ONNX_REPEAT_H_
#define GRAPH_IMPORT_ONNX_REPEAT_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {

struct Repetition {
  // The most trips, an int64 scalar.
  std::optional<Value> count;
  // Whether state[0] is a bool scalar that ends the loop once it is false.
  bool has_condition = false;
  // Whether the body reads the number of the trip.
  bool numbered = true;
  Outputs state;
  // The dtypes of the values that each trip adds to a list; some may be
  // unknown.
  std::vector<DType> collected;
};

// Returns the next state, followed by the values to collect.
using Trip = absl::FunctionRef<absl::StatusOr<Outputs>(Value number,
                                                       const Outputs& state)>;

// Returns the last state, followed by the lists.
absl::StatusOr<Outputs> Repeat(NodeContext& n, Repetition loop, Trip trip);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_REPEAT_H_
