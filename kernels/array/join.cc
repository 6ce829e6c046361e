// Concat, Stack, Split and Unstack. Each sees the whole tensor as rows in which
// one piece of every part follows another.

#include <algorithm>
#include <vector>

#include "graph/ops/array/array.h"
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

  Interleaving(const TensorInfo& whole, int64_t axis)
      : mover(whole.dtype),
        rows(AroundAxis(whole.shape(), ops::AxisFromFront(axis, whole.rank()))
                 .outer) {}

  void Add(int part, const TensorInfo& type) {
    if (type.size() == 0) return;
    pieces.push_back({part, row_length, type.size() / rows});
    row_length += pieces.back().length;
  }

  // Moves one piece of `count` rows, into the whole or out of it.
  template <bool kJoins>
  void Move(const KernelContext& c, const Piece& piece, int64_t row,
            int64_t count) const {
    const int64_t in_part = row * piece.length;
    const int64_t in_whole = row * row_length + piece.offset;
    const char* from = mover.At(c.input(kJoins ? piece.part : 0).data(),
                                kJoins ? in_part : in_whole);
    char* to = mover.At(c.output(kJoins ? 0 : piece.part).mutable_data(),
                        kJoins ? in_whole : in_part);
    if (count == 1) return mover.Copy(from, 0, to, 0, piece.length);
    mover.CopyRows(from, kJoins ? piece.length : row_length, to,
                   kJoins ? row_length : piece.length, count, piece.length);
  }

  // A task is one piece of a band of rows, which stays in the cache until its
  // last piece has been moved.
  template <bool kJoins>
  Kernel ToKernel() && {
    constexpr int64_t kBandBytes = 8 * 1024;
    const int64_t band =
        std::clamp<int64_t>(kBandBytes / (row_length * mover.size()), 1, rows);
    const int64_t count = std::ssize(pieces);
    const int64_t tasks = (rows + band - 1) / band * count;
    const double task_ns =
        static_cast<double>(band) * mover.Nanoseconds(row_length / count);
    Kernel kernel{.cost_ns = static_cast<double>(tasks) * task_ns,
                  .splits = true};
    kernel.run = [=, self = std::move(*this)](const KernelContext& c) {
      c.ParallelFor(tasks, task_ns, [&](int64_t begin, int64_t end) {
        int64_t row = begin == 0 ? 0 : begin / count * band;
        for (int64_t i = begin == 0 ? 0 : begin % count; begin < end; ++begin) {
          self.Move<kJoins>(c, self.pieces[i], row,
                            std::min(band, self.rows - row));
          if (++i == count) i = 0, row += band;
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

template <typename Struct>
absl::StatusOr<Kernel> PrepareJoin(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  if (p.output().size() == p.input(0).size()) return ViewKernel();
  Interleaving layout(p.output(), p.attrs<Struct>().axis);
  for (int i = 0; i < p.num_inputs(); ++i) layout.Add(i, p.input(i));
  return std::move(layout).ToKernel<true>();
}

template <typename Struct>
absl::StatusOr<Kernel> PrepareCut(const PrepareContext& p) {
  if (p.input(0).size() == 0) return EmptyKernel();
  Interleaving layout(p.input(0), p.attrs<Struct>().axis);
  Kernel views;
  for (int i = 0; i < p.num_outputs(); ++i) {
    views.view_offsets.push_back(p.output(i).size() > 0 ? layout.row_length
                                                        : 0);
    layout.Add(i, p.output(i));
  }
  if (layout.rows == 1 || layout.pieces.size() == 1) return views;
  return std::move(layout).ToKernel<false>();
}

}  // namespace
}  // namespace array

void AddArrayJoinKernels(KernelRegistry& registry) {
  registry.Add(ops::kConcat, array::PrepareJoin<ops::ConcatAttrs>);
  registry.Add(ops::kStack, array::PrepareJoin<ops::StackAttrs>);
  registry.Add(ops::kSplit, array::PrepareCut<ops::SplitAttrs>);
  registry.Add(ops::kUnstack, array::PrepareCut<ops::UnstackAttrs>);
}

}  // namespace sluice
