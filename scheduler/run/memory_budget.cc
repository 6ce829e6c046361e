#include "scheduler/run/memory_budget.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace sluice {

absl::Status MemoryBudget::Take(size_t bytes) {
  const size_t most = limit();
  size_t before = used();
  while (bytes <= most && before <= most - bytes) {
    if (used_.compare_exchange_weak(before, before + bytes, kRelaxed)) {
      return absl::OkStatus();
    }
  }
  refusals_.fetch_add(1, kRelaxed);
  return absl::ResourceExhaustedError(
      absl::StrCat("no memory for ", bytes, " more bytes: ", holders_, " hold ",
                   before, " of the ", most, " that they may"));
}

size_t HeldBytes(const Tensor& tensor) {
  size_t bytes = tensor.bytes();
  for (const std::string& text : tensor.values<std::string>())
    bytes += text.size();
  return bytes;
}

}  // namespace sluice
