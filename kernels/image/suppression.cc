// Non-maximum suppression: one greedy selection under three ops.

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/ops/image/image.h"
#include "kernels/array/elements.h"
#include "kernels/pacer.h"

namespace sluice {
namespace image {
namespace {

struct Box {
  static Box FromCorners(const float* p) {
    return {std::min(p[0], p[2]), std::min(p[1], p[3]), std::max(p[0], p[2]),
            std::max(p[1], p[3])};
  }
  static Box FromCenter(const float* p) {
    return {p[1] - p[3] / 2, p[0] - p[2] / 2, p[1] + p[3] / 2, p[0] + p[2] / 2};
  }
  float area() const { return (bottom - top) * (right - left); }

  float top;
  float left;
  float bottom;
  float right;
};

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (height <= 0 || width <= 0) return 0;
  return height * width / (a.area() + b.area() - height * width);
}

struct Candidate {
  // Whether `other` is taken first.
  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }

  Box box;
  float score;
  int32_t index;
  int32_t compared;  // with how many of the selected
  int32_t label;
};

// The boxes and scores of one class.
struct Contest {
  int64_t count;
  const float* boxes;
  int64_t box_stride;
  const float* scores;
  int64_t score_stride;
};

class Selector {
 public:
  enum class Geometry { kCorners, kCenters, kOverlapMatrix };

  // The thresholds are the inputs from `first` on, as far as they are there.
  static absl::StatusOr<Selector> Create(const KernelContext& c, int first,
                                         Geometry geometry) {
    const auto threshold = [&](int i, float fallback) {
      return i < c.num_inputs() ? static_cast<float>(DoubleAt(c.input(i), 0))
                                : fallback;
    };
    Selector s(c);
    s.geometry_ = geometry;
    s.limit_ = std::max<int64_t>(IntAt(c.input(2), 0), 0);
    s.max_overlap_ = threshold(first, 0);
    s.min_score_ =
        threshold(first + 1, -std::numeric_limits<float>::infinity());
    s.sigma_ = threshold(first + 2, 0);
    if (geometry != Geometry::kOverlapMatrix &&
        !(s.max_overlap_ >= 0 && s.max_overlap_ <= 1)) {
      return Invalid("the overlap threshold must be in [0, 1], but is ",
                     s.max_overlap_);
    }
    if (!(s.sigma_ >= 0)) return Invalid("sigma must not be negative");
    return s;
  }

  // Makes room for that many contests of `count` boxes each.
  absl::Status Reserve(const KernelContext& c, int64_t contests,
                       int64_t count) {
    if (count > std::numeric_limits<int32_t>::max()) {
      return Invalid("there are too many boxes");
    }
    const int64_t room = count + contests * std::min(count, limit_);
    ASSIGN_OR_RETURN(memory_,
                     c.Temporary(DType::kInt32,
                                 {room, sizeof(Candidate) / sizeof(int32_t)}));
    heap_ = memory_.mutable_data<Candidate>();
    selected_ = heap_ + count;
    return absl::OkStatus();
  }

  // Appends the winners, best first.
  void Select(const Contest& contest, int64_t label = 0) {
    Candidate* end = Enter(contest, static_cast<int32_t>(label));
    Candidate* winners = selected_ + count_;
    int32_t won = 0;
    pacer_.Spend(10 * contest.count);
    while (end > heap_ && won < limit_) {
      pacer_.Spend(50 + int64_t{2} * won);
      std::pop_heap(heap_, end--);
      const float before = end->score;
      if (!Survives(*end, contest, winners, won)) continue;
      if (end->score == before) {
        winners[won++] = *end;
      } else {
        std::push_heap(heap_, ++end);
      }
    }
    count_ += won;
  }

  absl::Span<Candidate> selected() const {
    return absl::MakeSpan(selected_, count_);
  }
  void Clear() { count_ = 0; }
  int64_t limit() const { return limit_; }

 private:
  explicit Selector(const KernelContext& c) : pacer_(c) {}

  // Heaps up the boxes that score well enough; returns the heap's end.
  Candidate* Enter(const Contest& contest, int32_t label) {
    Candidate* end = heap_;
    for (int32_t i = 0; i < contest.count; ++i) {
      const float score = contest.scores[i * contest.score_stride];
      if (!(score > min_score_)) continue;
      const float* p = contest.boxes + i * contest.box_stride;
      const Box box = geometry_ == Geometry::kCorners   ? Box::FromCorners(p)
                      : geometry_ == Geometry::kCenters ? Box::FromCenter(p)
                                                        : Box();
      *end++ = {box, score, i, 0, label};
    }
    std::make_heap(heap_, end);
    return end;
  }

  // Meets the winners it has not met yet, which may lower its score.
  bool Survives(Candidate& candidate, const Contest& contest,
                const Candidate* winners, int32_t won) const {
    for (int32_t j = won; j-- > candidate.compared;) {
      const float overlap =
          geometry_ == Geometry::kOverlapMatrix
              ? contest
                    .boxes[candidate.index * contest.count + winners[j].index]
              : IntersectionOverUnion(candidate.box, winners[j].box);
      if (sigma_ == 0) {
        if (overlap > max_overlap_) return false;
      } else {
        candidate.score *= std::exp(-0.5F / sigma_ * overlap * overlap);
        if (!(candidate.score > min_score_)) return false;
      }
    }
    candidate.compared = won;
    return true;
  }

  Pacer pacer_;
  Geometry geometry_;
  int64_t limit_;
  float max_overlap_;
  float min_score_;
  float sigma_;
  Tensor memory_;
  Candidate* heap_ = nullptr;
  Candidate* selected_ = nullptr;
  int64_t count_ = 0;
};

using Geometry = Selector::Geometry;

void ZeroOutputs(const KernelContext& c, int count) {
  for (int i = 0; i < count; ++i) {
    Tensor& y = c.output(i);
    array::Mover(y.dtype()).Fill(nullptr, y.mutable_data(), 0, y.size());
  }
}

absl::Status Suppress(const KernelContext& c, Geometry geometry, bool pad) {
  ASSIGN_OR_RETURN(Selector selector, Selector::Create(c, 3, geometry));
  if (IntAt(c.input(2), 0) < 0) return Invalid("the limit is negative");
  const int64_t n = c.input(1).size();
  RETURN_IF_ERROR(selector.Reserve(c, 1, n));
  selector.Select({n, c.input(0).data<float>(), c.input(0).dim(1),
                   c.input(1).data<float>(), 1});
  const auto count = static_cast<int32_t>(selector.selected().size());
  const int64_t length = pad ? selector.limit() : count;
  RETURN_IF_ERROR(c.AllocateOutput(0, DType::kInt32, {length}));
  RETURN_IF_ERROR(c.AllocateOutput(1, DType::kFloat32, {length}));
  ZeroOutputs(c, 2);
  for (int32_t i = 0; i < count; ++i) {
    c.output(0).mutable_data<int32_t>()[i] = selector.selected()[i].index;
    c.output(1).mutable_data<float>()[i] = selector.selected()[i].score;
  }
  *c.output(2).mutable_data<int32_t>() = count;
  return absl::OkStatus();
}

absl::Status SuppressByClass(const KernelContext& c, Geometry geometry) {
  ASSIGN_OR_RETURN(Selector selector, Selector::Create(c, 3, geometry));
  const Tensor& scores = c.input(1);
  const int64_t classes = scores.dim(1);
  const int64_t n = scores.dim(2);
  const int64_t contests = n == 0 ? 0 : scores.size() / n;
  RETURN_IF_ERROR(selector.Reserve(c, contests, n));
  for (int64_t i = 0; i < contests; ++i) {
    const float* boxes = c.input(0).data<float>() + i / classes * n * 4;
    selector.Select({n, boxes, 4, scores.data<float>() + i * n, 1}, i);
  }
  RETURN_IF_ERROR(
      c.AllocateOutput(0, DType::kInt64, {std::ssize(selector.selected()), 3}));
  int64_t* y = c.output().mutable_data<int64_t>();
  for (const Candidate& winner : selector.selected()) {
    *y++ = winner.label / classes;
    *y++ = winner.label % classes;
    *y++ = winner.index;
  }
  return absl::OkStatus();
}

absl::Status SuppressCombined(const KernelContext& c, bool clip) {
  ASSIGN_OR_RETURN(Selector selector,
                   Selector::Create(c, 4, Geometry::kCorners));
  ZeroOutputs(c, 4);
  const Tensor& scores = c.input(1);
  if (scores.size() == 0) return absl::OkStatus();
  const int64_t n = scores.dim(1);
  const int64_t classes = scores.dim(2);
  const int64_t stride = c.input(0).dim(2) * 4;
  const int64_t length = c.output(1).dim(1);
  RETURN_IF_ERROR(selector.Reserve(c, classes, n));
  for (int64_t b = 0; b < scores.dim(0); ++b) {
    const auto boxes_of = [&](int64_t label) {
      return c.input(0).data<float>() + b * n * stride + label * 4 % stride;
    };
    selector.Clear();
    for (int64_t k = 0; k < classes; ++k) {
      const float* own = scores.data<float>() + b * n * classes + k;
      selector.Select({n, boxes_of(k), stride, own, classes}, k);
    }
    const absl::Span<Candidate> all = selector.selected();
    Pacer pacer(c);
    std::ranges::sort(all, [&](const Candidate& x, const Candidate& y) {
      pacer.Spend(5);
      return x.score == y.score && x.label != y.label ? x.label < y.label
                                                      : y < x;
    });
    const int64_t count = std::min<int64_t>(length, std::ssize(all));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = b * length + i;
      const float* box = boxes_of(all[i].label) + all[i].index * stride;
      std::transform(
          box, box + 4, c.output(0).mutable_data<float>() + at * 4,
          [=](float v) { return clip ? std::clamp(v, 0.0F, 1.0F) : v; });
      c.output(1).mutable_data<float>()[at] = all[i].score;
      c.output(2).mutable_data<float>()[at] = static_cast<float>(all[i].label);
    }
    c.output(3).mutable_data<int32_t>()[b] = static_cast<int32_t>(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareSuppression(const PrepareContext& p) {
  Kernel kernel{.cost_ns = 100 + 10 * static_cast<double>(p.input(1).size())};
  if (&p.op() == &ops::kNonMaxSuppression) {
    kernel.run = [attrs = p.attrs<ops::NonMaxSuppressionAttrs>()](
                     const KernelContext& c) {
      return Suppress(
          c, attrs.overlaps ? Geometry::kOverlapMatrix : Geometry::kCorners,
          attrs.pad);
    };
  } else if (&p.op() == &ops::kNonMaxSuppressionByClass) {
    kernel.run = [attrs = p.attrs<ops::NonMaxSuppressionByClassAttrs>()](
                     const KernelContext& c) {
      return SuppressByClass(
          c, attrs.centers ? Geometry::kCenters : Geometry::kCorners);
    };
  } else {
    kernel.run = [attrs = p.attrs<ops::CombinedNonMaxSuppressionAttrs>()](
                     const KernelContext& c) {
      return SuppressCombined(c, attrs.clip);
    };
  }
  return kernel;
}

}  // namespace
}  // namespace image

void AddImageSuppressionKernels(KernelRegistry& registry) {
  registry.Add(ops::kNonMaxSuppression, image::PrepareSuppression);
  registry.Add(ops::kNonMaxSuppressionByClass, image::PrepareSuppression);
  registry.Add(ops::kCombinedNonMaxSuppression, image::PrepareSuppression);
}

}  // namespace sluice
