#include "kernels/linalg/joined_rows.h"

#include <algorithm>
#include <cstring>

namespace sluice {
namespace {

void Join(Runs runs, int input, Tensor& joined) {
  char* to = joined.mutable_data<char>();
  for (const KernelContext& run : runs) {
    to = std::copy_n(run.input(input).data<char>(), run.input(input).bytes(),
                     to);
  }
}

}  // namespace

absl::StatusOr<JoinedRun> JoinedRun::Of(Runs runs, int64_t depth, DType dtype,
                                        int64_t columns) {
  const KernelContext& first = runs.front();
  int64_t rows = 0;
  for (const KernelContext& run : runs) rows += run.input(0).size() / depth;
  JoinedRun joined;
  joined.host_ = &first.host();
  for (int i = 0; i < first.num_inputs(); ++i) {
    joined.inputs.push_back(first.input(i));
    joined.positions_.push_back(i);
  }
  ASSIGN_OR_RETURN(joined.inputs[0],
                   first.Temporary(first.input(0).dtype(), {rows, depth}));
  Join(runs, 0, joined.inputs[0]);
  ASSIGN_OR_RETURN(joined.output, first.Temporary(dtype, {rows, columns}));
  return joined;
}

absl::Status MultiplyJoined(
    Runs runs, int64_t depth, int64_t columns,
    const ops::PlacedEpilogue& epilogue,
    absl::FunctionRef<absl::Status(const KernelContext&, int64_t rows)>
        multiply) {
  ASSIGN_OR_RETURN(JoinedRun joined,
                   JoinedRun::Of(runs, depth, DType::kFloat32, columns));
  if (epilogue.residual) {
    Join(runs, epilogue.residual_input(), joined.output);
    joined.inputs[epilogue.residual_input()] = joined.output;
  }
  RETURN_IF_ERROR(multiply(joined.context(), joined.rows()));
  const char* from = joined.output.data<char>();
  for (const KernelContext& run : runs) {
    std::memcpy(run.output().mutable_data(), from, run.output().bytes());
    from += run.output().bytes();
  }
  return absl::OkStatus();
}

}  // namespace sluice
