#include "graph/graph.h"

#include "absl/strings/str_cat.h"

namespace sluice {

std::string Node::Describe() const {
  if (!origin || origin->name.empty()) {
    return absl::StrCat("an unnamed node (", op->name, ")");
  }
  return absl::StrCat("node '", origin->name, "' (",
                      origin->op.empty() ? op->name : origin->op, ")");
}

}  // namespace sluice
