#include "graph/import/unsupported_ops.h"

#include <set>

#include "absl/strings/str_cat.h"

namespace sluice {

std::string UnsupportedOps::Describe(absl::string_view op,
                                     absl::string_view reason) {
  return reason.empty() ? absl::StrCat(op)
                        : absl::StrCat(op, " (", reason, ")");
}

void UnsupportedOps::Note(absl::string_view op, absl::string_view reason,
                          std::optional<NodeId> stand_in) {
  entries_.push_back({Describe(op, reason), stand_in});
}

std::vector<std::string> UnsupportedOps::List(
    const std::vector<bool>& needed) const {
  std::set<std::string> descriptions;
  for (const Entry& entry : entries_) {
    if (entry.stand_in && !needed[*entry.stand_in]) continue;
    descriptions.insert(entry.description);
  }
  return {descriptions.begin(), descriptions.end()};
}

}  // namespace sluice
