// What the kernels on strings share.

#ifndef KERNELS_TEXT_SUPPORT_H_
#define KERNELS_TEXT_SUPPORT_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "kernels/kernel.h"
#include "kernels/pacer.h"
#include "kernels/quoted.h"
#include "kernels/sparse/support.h"

namespace sluice {

// Makes output i a vector of these strings.
absl::Status SetStrings(const KernelContext& c, int i,
                        absl::Span<const absl::string_view> values);

// A rough time to work through a string.
inline int64_t StringNs(absl::string_view text) {
  return 20 + 2 * std::ssize(text);
}

// A kernel that sets each element of output 0, a T, with map(string, element),
// which returns a Status.
template <typename T, typename Map>
Kernel MapStrings(Map map) {
  return {.run = [map = std::move(map)](const KernelContext& c) {
    Pacer pacer(c);
    const Tensor& x = c.input(0);
    for (int64_t i = 0; i < x.size(); ++i) {
      pacer.Spend(StringNs(x.data<std::string>()[i]));
      RETURN_IF_ERROR(
          map(x.data<std::string>()[i], c.output().mutable_data<T>()[i]));
    }
    return absl::OkStatus();
  }};
}

}  // namespace sluice

#endif  // KERNELS_TEXT_SUPPORT_H_
