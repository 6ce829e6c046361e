#include "graph/ops/linalg/recurrent.h"

#include "graph/base/status.h"

namespace sluice::ops {
namespace {

// The last input is the state, and each other one has kGates times its columns.
template <int kGates>
absl::Status CellRule(ShapeContext& c) {
  TensorInfo state = TensorInfo::Ranked(DType::kFloat32, 2);
  for (int i = 0; i < c.num_inputs(); ++i) {
    const TensorInfo& input = c.input(i);
    const bool is_state = i == c.num_inputs() - 1;
    const char* what = is_state ? "the state" : "the gates";
    RETURN_IF_ERROR(ExpectDType(input, DType::kFloat32, what));
    RETURN_IF_ERROR(ExpectRank(input, 2, what));
    const Dim units = FloorQuotient(input.extent(1), is_state ? 1 : kGates);
    if (!is_state && Differ(units * kGates, input.extent(1))) {
      return Invalid(input.dim(1), " columns do not make ", kGates, " gates");
    }
    ASSIGN_OR_RETURN(state.dims[0], MergeDims(state.dims[0], input.extent(0)));
    ASSIGN_OR_RETURN(state.dims[1], MergeDims(state.dims[1], units));
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.output(i) = state;
  return absl::OkStatus();
}

}  // namespace

const Op kLstmCell{.name = "LstmCell",
                   .min_inputs = 2,
                   .num_outputs = 2,
                   .rule = CellRule<4>,
                   .traits = Op::kTotal};
const Op kGruCell{.name = "GruCell",
                  .min_inputs = 3,
                  .rule = CellRule<3>,
                  .traits = Op::kTotal};

}  // namespace sluice::ops
