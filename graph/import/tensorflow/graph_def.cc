#include "graph/import/tensorflow/graph_def.h"

namespace sluice::tensorflow {

const AttrDef* NodeDef::FindAttr(absl::string_view attr) const {
  for (const AttrDef& candidate : attrs) {
    if (candidate.name == attr) return &candidate;
  }
  return nullptr;
}

}  // namespace sluice::tensorflow
