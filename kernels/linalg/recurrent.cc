#include "graph/ops/linalg/recurrent.h"

#include "kernels/kernel.h"
#include "kernels/simd/recurrent.h"

namespace sluice {
namespace {

constexpr double kUnitNs = 1;

void LstmRow(const KernelContext& c, int64_t at, int64_t units) {
  simd::LstmCell(c.input(0).data<float>() + 4 * at,
                 c.input(1).data<float>() + at, units,
                 c.output(0).mutable_data<float>() + at,
                 c.output(1).mutable_data<float>() + at);
}

void GruRow(const KernelContext& c, int64_t at, int64_t units) {
  simd::GruCell(c.input(0).data<float>() + 3 * at,
                c.input(1).data<float>() + 3 * at,
                c.input(2).data<float>() + at, units,
                c.output().mutable_data<float>() + at);
}

template <void (*kRow)(const KernelContext&, int64_t at, int64_t units)>
absl::StatusOr<Kernel> PrepareCell(const PrepareContext& p) {
  const int64_t units = p.output().dim(1);
  const int64_t rows = units == 0 ? 0 : p.output().dim(0);
  const auto run = [rows, units](const KernelContext& c) {
    const auto run_rows = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) kRow(c, row * units, units);
    };
    if (rows == 1) {
      run_rows(0, 1);
    } else {
      c.ParallelFor(rows, kUnitNs * static_cast<double>(units), run_rows);
    }
    return absl::OkStatus();
  };
  return Kernel{.run = run,
                .cost_ns = kUnitNs * static_cast<double>(rows * units),
                .splits = rows > 1};
}

}  // namespace

void AddLinalgRecurrentKernels(KernelRegistry& registry) {
  registry.Add(ops::kLstmCell, PrepareCell<LstmRow>);
  registry.Add(ops::kGruCell, PrepareCell<GruRow>);
}

}  // namespace sluice
