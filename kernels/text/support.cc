#include "kernels/text/support.h"

namespace sluice {

absl::Status SetStrings(const KernelContext& c, int i,
                        absl::Span<const absl::string_view> values) {
  ASSIGN_OR_RETURN(std::string * out,
                   NewOutput<std::string>(c, i, {std::ssize(values)}));
  Pacer pacer(c);
  for (const absl::string_view value : values) {
    pacer.Spend(StringNs(value));
    out++->assign(value.begin(), value.end());
  }
  return absl::OkStatus();
}

}  // namespace sluice
