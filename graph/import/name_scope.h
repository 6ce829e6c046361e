#ifndef GRAPH_IMPORT_NAME_SCOPE_H_
#define GRAPH_IMPORT_NAME_SCOPE_H_

#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace sluice {

// Names the nodes of an inlined function after the node that calls it, as in
// "encoder/add", so that a message tells one call from another.
class NameScope {
 public:
  bool is_outermost() const { return prefix_.empty(); }

  // Exporters may have written the caller's name there already.
  std::string FullName(absl::string_view node) const {
    return absl::StrCat(absl::StartsWith(node, prefix_) ? "" : prefix_, node);
  }

  // The scope of what `node` calls.
  NameScope Inside(absl::string_view node) const {
    NameScope inner;
    inner.prefix_ = FullName(node) + "/";
    return inner;
  }

 private:
  std::string prefix_;
};

}  // namespace sluice

#endif  // GRAPH_IMPORT_NAME_SCOPE_H_
