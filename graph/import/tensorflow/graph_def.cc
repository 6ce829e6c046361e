#include "graph/import/tensorflow/graph_def.h"

#include "graph/base/status.h"
#include "graph/weight.h"

namespace sluice::tensorflow {

absl::StatusOr<Tensor> LazyTensor::Get() const {
  ASSIGN_OR_RETURN(const TensorInfo stored, Stored());
  return ElementsOf(stored);
}

const AttrDef* NodeDef::FindAttr(absl::string_view attr) const {
  for (const AttrDef& candidate : attrs) {
    if (candidate.name == attr) return &candidate;
  }
  return nullptr;
}

}  // namespace sluice::tensorflow
