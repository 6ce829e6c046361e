#include "graph/ops/control/assertion.h"

#include <algorithm>
#include <string>

#include "kernels/kernel.h"

namespace sluice {
namespace {

// The first few elements of a tensor.
std::string Summarize(const Tensor& tensor) {
  constexpr int64_t kShown = 3;
  std::string text;
  for (int64_t i = 0; i < std::min(tensor.size(), kShown); ++i) {
    if (i > 0) text += ' ';
    if (tensor.dtype() == DType::kString) {
      text += tensor.data<std::string>()[i];
    } else if (IsInteger(tensor.dtype())) {
      absl::StrAppend(&text, IntAt(tensor, i));
    } else {
      absl::StrAppend(&text, DoubleAt(tensor, i));
    }
  }
  return tensor.size() > kShown ? text + "..." : text;
}

absl::StatusOr<Kernel> PrepareAssert(const PrepareContext& p) {
  return Kernel{.run = [message = p.attrs<ops::AssertAttrs>().message](
                           const KernelContext& c) {
    if (std::ranges::count(c.input(0).values<bool>(), false) == 0) {
      return absl::OkStatus();
    }
    std::string text = message.empty() ? "assertion failed:" : message;
    for (int i = 1; i < c.num_inputs(); ++i) {
      absl::StrAppend(&text, " [", Summarize(c.input(i)), "]");
    }
    return Invalid(text);
  }};
}

absl::StatusOr<Kernel> PrepareFail(const PrepareContext& p) {
  return Invalid(p.attrs<ops::FailAttrs>().message);
}

}  // namespace

void AddControlAssertionKernels(KernelRegistry& registry) {
  registry.Add(ops::kAssert, PrepareAssert);
  registry.Add(ops::kFail, PrepareFail);
}

}  // namespace sluice
