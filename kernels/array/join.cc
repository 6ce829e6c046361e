// Concat, Stack, Split and Unstack. Each sees the whole tensor as rows in which
// one piece of every part follows another.

#include <vector>

#include "graph/ops/array.h"
#include "kernels/array/elements.h"

namespace sluice {
namespace array {
namespace {

struct Interleaving {
  struct Piece {
    int part;  // the input or output that it belongs to
    int64_t offset;
    int64_t length;
  };

  Interleaving(const TensorInfo& whole, const Attrs& attrs)
      : mover(whole.dtype),
        rows(AroundAxis(whole.dims, ops::AxisAttr(attrs, whole.rank())).outer) {
  }

  void Add(int part, const TensorInfo& type) {
    if (type.size() == 0) return;
    pieces.push_back({part, row_length, type.size() / rows});
    row_length += pieces.back().length;
  }

  // `copy` moves one piece, given where it starts in its part and in the whole.
  template <typename Copy>
  Kernel ToKernel(Copy copy) && {
    const int64_t count = static_cast<int64_t>(pieces.size());
    const double piece_ns = mover.Nanoseconds(row_length / count);
    Kernel kernel{.cost_ns = static_cast<double>(rows * count) * piece_ns,
                  .splits = true};
    kernel.run = [=, self = std::move(*this)](const KernelContext& c) {
      ForRanges(c, self.rows * count, piece_ns,
                [&](int64_t begin, int64_t end) {
                  int64_t row = begin == 0 ? 0 : begin / count;
                  for (int64_t i = begin - row * count; begin < end; ++begin) {
                    const Piece& piece = self.pieces[i];
                    copy(c, self.mover, piece, row * piece.length,
                         row * self.row_length + piece.offset);
                    if (++i == count) i = 0, ++row;
                  }
                });
      return absl::OkStatus();
    };
    return kernel;
  }

  Mover mover;
  int64_t rows;
  int64_t row_length = 0;
  std::vector<Piece> pieces;
};

absl::StatusOr<Kernel> PrepareJoin(const PrepareContext& p) {
  if (p.output().size() == 0) return IdleKernel();
  if (p.output().size() == p.input(0).size()) return ViewKernel();
  Interleaving layout(p.output(), p.attrs());
  for (int i = 0; i < p.num_inputs(); ++i) layout.Add(i, p.input(i));
  return std::move(layout).ToKernel(
      [](const KernelContext& c, const Mover& mover,
         const Interleaving::Piece& piece, int64_t in_part, int64_t in_whole) {
        mover.Copy(c.input(piece.part).data(), in_part,
                   c.output().mutable_data(), in_whole, piece.length);
      });
}

absl::StatusOr<Kernel> PrepareCut(const PrepareContext& p) {
  if (p.input(0).size() == 0) return IdleKernel();
  Interleaving layout(p.input(0), p.attrs());
  Kernel views;
  for (int i = 0; i < p.num_outputs(); ++i) {
    views.view_offsets.push_back(p.output(i).size() > 0 ? layout.row_length
                                                        : 0);
    layout.Add(i, p.output(i));
  }
  if (layout.rows == 1 || layout.pieces.size() == 1) return views;
  return std::move(layout).ToKernel(
      [](const KernelContext& c, const Mover& mover,
         const Interleaving::Piece& piece, int64_t in_part, int64_t in_whole) {
        mover.Copy(c.input(0).data(), in_whole,
                   c.output(piece.part).mutable_data(), in_part, piece.length);
      });
}

}  // namespace
}  // namespace array

void AddJoinKernels(KernelRegistry& registry) {
  registry.Add(ops::kConcat, array::PrepareJoin);
  registry.Add(ops::kStack, array::PrepareJoin);
  registry.Add(ops::kSplit, array::PrepareCut);
  registry.Add(ops::kUnstack, array::PrepareCut);
}

}  // namespace sluice
