#include "tests/stress/judge.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::stress {
namespace {

// Beyond the tolerance, a result may be off by this many times what noise of a
// few units in the last place does to the reference.
constexpr double kNoise = 1e-6;
constexpr double kNoiseMargin = 20;

// Floats of 16 bits are rounded once, when they are fetched.
double Allowed(DType dtype, double x, double slack) {
  if (!IsFloat(dtype) || !std::isfinite(x)) return 0;
  const double rounding = dtype == DType::kFloat16    ? 0x1p-11
                          : dtype == DType::kBFloat16 ? 0x1p-8
                                                      : 0;
  return 1e-4 * (1 + std::abs(x)) + rounding * std::abs(x) + slack;
}

// `noisy` are the same fetch of runs with noise.
std::string Compare(const Tensor& result, const Value& want,
                    const std::vector<const Value*>& noisy) {
  const Value got = ToValue(result);
  if (got.dtype != want.dtype || got.shape != want.shape) {
    return absl::StrCat("wrong type: ", result.TypeString(), ", not ",
                        NameOf(want.dtype), ShapeString(want.shape));
  }
  double slack = 0;
  // Infinity times nearly nothing is NaN or either infinity, as rounding has
  // it.
  std::vector<bool> is_undecided(got.elements.size());
  for (const Value* other : noisy) {
    for (size_t i = 0; i < got.elements.size(); ++i) {
      const double moved = std::abs(other->elements[i] - want.elements[i]);
      if (std::isfinite(moved)) {
        slack = std::max(slack, kNoiseMargin * moved);
      } else if (!IsSame(other->elements[i], want.elements[i])) {
        is_undecided[i] = true;
      }
    }
  }
  for (size_t i = 0; i < got.elements.size(); ++i) {
    const double x = want.elements[i];
    if (!is_undecided[i] && !IsSame(got.elements[i], x) &&
        !(std::abs(got.elements[i] - x) <= Allowed(got.dtype, x, slack))) {
      return absl::StrCat("wrong value: element ", i, " is ", got.elements[i],
                          ", not ", x);
    }
  }
  return {};
}

using Outcomes = std::vector<Outcome>;

std::string CompareAll(const std::vector<Tensor>& results,
                       const Outcomes& clean,
                       const std::vector<Outcomes>& noisy, size_t outcome) {
  for (size_t i = 0; i < results.size(); ++i) {
    const Value& want = *clean[outcome].fetches[i];
    std::vector<const Value*> others;
    for (const Outcomes& outcomes : noisy) {
      const ValuePtr& other = outcomes[outcome].fetches[i];
      if (other && other->shape == want.shape) others.push_back(other.get());
    }
    const std::string mismatch = Compare(results[i], want, others);
    if (!mismatch.empty()) return absl::StrCat(mismatch, ", in fetch ", i);
  }
  return {};
}

}  // namespace

std::string Judge(const Graph& graph, const Request& request,
                  const absl::Status& status,
                  const std::vector<Tensor>& results,
                  absl::FunctionRef<std::string(const Outcome&)> also) {
  const Outcomes& outcomes = request.outcomes;
  if (!status.ok()) {
    const bool expected =
        std::ranges::any_of(outcomes, &Outcome::fails) &&
        (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status));
    return expected ? "" : "unexpected error: " + status.ToString();
  }
  std::string mismatch = "missing error: the run should have failed";
  std::vector<Outcomes> noisy;
  const auto any_matches = [&] {
    for (size_t i = 0; i < outcomes.size() && !mismatch.empty(); ++i) {
      if (outcomes[i].fails) continue;
      mismatch = CompareAll(results, outcomes, noisy, i);
      if (mismatch.empty()) mismatch = also(outcomes[i]);
    }
    return mismatch.empty();
  };
  for (const double noise : {kNoise, -kNoise}) {
    if (any_matches()) return {};
    const auto again = Interpret(graph, request.feeds, noise);
    if (again && again->size() == outcomes.size()) noisy.push_back(*again);
  }
  any_matches();
  return mismatch;
}

}  // namespace sluice::stress
