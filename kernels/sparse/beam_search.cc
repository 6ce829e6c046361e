// Prefix beam search, as in Graves's "Supervised Sequence Labelling with
// Recurrent Neural Networks". It prunes in TensorFlow's order, on which the
// results depend.

#include "graph/ops/sparse/beam_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/pacer.h"
#include "kernels/sparse/support.h"

namespace sluice {
namespace {

// Probabilities are logarithms.
constexpr double kNever = -std::numeric_limits<double>::infinity();
constexpr int64_t kNone = -1;

double LogSum(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == kNever ? a : a + std::log1p(std::exp(b - a));
}

// Of a prefix: by any path, and by those that end in a blank or in its label.
struct Chances {
  double total = kNever;
  double blank = kNever;
  double label = kNever;
};

// A node in the tree of all prefixes that have ever been in the beam.
struct Prefix {
  bool in_beam() const { return now.total != kNever; }

  int64_t label = kNone;
  int64_t parent = kNone;
  int64_t first_child = kNone;
  int64_t next_sibling = kNone;
  Chances before;  // this step
  Chances now;
};

class Beam {
 public:
  Beam(int64_t width, int64_t classes)
      : width_(width),
        prefixes_{{.now = {.total = 0, .blank = 0}}},
        beam_{0},
        child_of_label_(classes, kNone) {}

  // `chances` are the classes' at this step.
  void Step(absl::Span<const double> chances, Pacer& pacer) {
    const std::vector<int64_t> ranked = Ranked();
    for (const int64_t i : ranked) prefixes_[i].before = prefixes_[i].now;
    for (const int64_t i : ranked) Stay(prefixes_[i], chances);
    std::ranges::make_heap(beam_, Likelier{this});
    for (const int64_t i : ranked) {
      pacer.Spend(100 + 5 * std::ssize(chances));
      if (Admits(prefixes_[i].before.total)) Extend(i, chances);
    }
  }

  // The prefixes in the beam, likeliest first.
  std::vector<int64_t> Ranked() const {
    std::vector<int64_t> ranked = beam_;
    std::ranges::sort(ranked, Likelier{this});
    return ranked;
  }

  double ChanceOf(int64_t prefix) const { return prefixes_[prefix].now.total; }

  void AppendLabels(int64_t prefix, bool merge_repeated,
                    std::vector<int64_t>& labels) const {
    const int64_t start = std::ssize(labels);
    for (; prefix != 0; prefix = prefixes_[prefix].parent) {
      labels.push_back(prefixes_[prefix].label);
    }
    std::reverse(labels.begin() + start, labels.end());
    if (merge_repeated) {
      labels.erase(std::unique(labels.begin() + start, labels.end()),
                   labels.end());
    }
  }

 private:
  // Among equals, the older.
  struct Likelier {
    bool operator()(int64_t a, int64_t b) const {
      return std::pair(beam->ChanceOf(a), b) > std::pair(beam->ChanceOf(b), a);
    }
    const Beam* beam;
  };

  bool is_full() const { return std::ssize(beam_) >= width_; }
  bool Admits(double chance) const {
    return chance > (is_full() ? ChanceOf(beam_.front()) : kNever);
  }

  // A label that repeats needs a blank in between.
  static double ChanceToAppend(const Prefix& prefix, int64_t label) {
    return label == prefix.label ? prefix.before.blank : prefix.before.total;
  }

  // The paths on which the prefix is the same after this step.
  void Stay(Prefix& prefix, absl::Span<const double> chances) {
    Chances& now = prefix.now;
    if (prefix.parent != kNone) {
      const Prefix& parent = prefixes_[prefix.parent];
      if (parent.in_beam()) {
        now.label = LogSum(now.label, ChanceToAppend(parent, prefix.label));
      }
      now.label += chances[prefix.label];
    }
    now.blank = prefix.before.total + chances.back();
    now.total = LogSum(now.blank, now.label);
  }

  void Extend(int64_t parent, absl::Span<const double> chances) {
    for (int64_t child = prefixes_[parent].first_child; child != kNone;
         child = prefixes_[child].next_sibling) {
      child_of_label_[prefixes_[child].label] = child;
    }
    for (int64_t label = 0; label + 1 < std::ssize(chances); ++label) {
      int64_t child = std::exchange(child_of_label_[label], kNone);
      if (child != kNone && prefixes_[child].in_beam()) continue;
      const double chance =
          chances[label] + ChanceToAppend(prefixes_[parent], label);
      if (Admits(chance)) {
        Admit(child != kNone ? child : NewChild(parent, label), chance);
      } else if (child != kNone) {
        prefixes_[child].before = {};  // if just pushed out, it grows no more
      }
    }
  }

  int64_t NewChild(int64_t parent, int64_t label) {
    const int64_t child = std::ssize(prefixes_);
    const int64_t sibling = std::exchange(prefixes_[parent].first_child, child);
    prefixes_.push_back(
        {.label = label, .parent = parent, .next_sibling = sibling});
    return child;
  }

  void Admit(int64_t prefix, double chance) {
    if (is_full()) {
      std::ranges::pop_heap(beam_, Likelier{this});
      prefixes_[beam_.back()].now = {};
      beam_.pop_back();
    }
    prefixes_[prefix].now = {.total = chance, .label = chance};
    beam_.push_back(prefix);
    std::ranges::push_heap(beam_, Likelier{this});
  }

  const int64_t width_;
  std::vector<Prefix> prefixes_;  // the first is the empty one
  std::vector<int64_t> beam_;     // a heap, with the least likely in front
  std::vector<int64_t> child_of_label_;  // all kNone, but during Extend
};

// The log-softmax of the logits from `start` on.
absl::Status ReadChances(const Tensor& logits, int64_t start,
                         std::vector<double>& chances) {
  for (double& chance : chances) chance = DoubleAt(logits, start++);
  const double greatest = std::ranges::max(chances);
  double sum = 0;
  for (const double chance : chances) sum += std::exp(chance - greatest);
  if (std::isnan(sum)) {
    return Invalid("the logits of a step hold NaN, or no finite maximum");
  }
  const double offset = greatest + std::log(sum);
  for (double& chance : chances) chance -= offset;
  return absl::OkStatus();
}

absl::Status Search(const KernelContext& c, const ops::BeamSearchAttrs& attrs) {
  const Tensor& logits = c.input(0);
  const int64_t batch = logits.dim(1);
  std::vector<double> chances(batch > 0 ? logits.dim(2) : 0);
  std::vector<std::vector<int64_t>> labels(attrs.paths());
  std::vector<std::vector<int64_t>> splits(attrs.paths(), {0});
  std::vector<double> scores;
  Pacer pacer(c);
  for (int64_t row = 0; row < batch; ++row) {
    const int64_t length = IntAt(c.input(1), row);
    if (length > logits.dim(0)) {
      return Invalid("length ", length, " is beyond the ", logits.dim(0),
                     " steps of the logits");
    }
    Beam beam(attrs.width, std::ssize(chances));
    for (int64_t step = 0; step < length; ++step) {
      RETURN_IF_ERROR(
          ReadChances(logits, (step * batch + row) * logits.dim(2), chances));
      beam.Step(chances, pacer);
    }
    const std::vector<int64_t> ranked = beam.Ranked();
    if (std::ssize(ranked) < attrs.paths()) {
      return Invalid("sequence ", row, " has only ", ranked.size(), " of the ",
                     attrs.paths(), " paths wanted");
    }
    for (int64_t path = 0; path < attrs.paths(); ++path) {
      beam.AppendLabels(ranked[path], attrs.merge_repeated, labels[path]);
      splits[path].push_back(std::ssize(labels[path]));
      scores.push_back(beam.ChanceOf(ranked[path]));
    }
  }
  if (logits.dtype() == DType::kFloat32) {
    std::ranges::copy(scores, c.output().mutable_data<float>());
  } else {
    std::ranges::copy(scores, c.output().mutable_data<double>());
  }
  for (int path = 0; path < attrs.paths(); ++path) {
    RETURN_IF_ERROR(SetIntegers(c, 1 + 2 * path, DType::kInt64, labels[path]));
    RETURN_IF_ERROR(SetIntegers(c, 2 + 2 * path, DType::kInt64, splits[path]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareBeamSearch(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::BeamSearchAttrs>();
  return Kernel{
      .run = [attrs](const KernelContext& c) { return Search(c, attrs); },
      .cost_ns = 500 + p.input(0).size() * (10 + 2.0 * attrs.width)};
}

}  // namespace

void AddSparseBeamSearchKernels(KernelRegistry& registry) {
  registry.Add(ops::kBeamSearch, PrepareBeamSearch);
}

}  // namespace sluice
