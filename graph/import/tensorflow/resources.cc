#include "graph/import/tensorflow/resources.h"

#include "absl/strings/str_cat.h"

namespace sluice::tensorflow {

Tensor Resources::FindOrCreate(const std::string& name,
                               absl::FunctionRef<ObjectPtr()> create) {
  const std::scoped_lock lock(mutex_);
  Tensor& handle = objects_[name];
  if (handle.size() == 0) handle = Tensor::Scalar(create());
  return handle;
}

std::string ResourceName(const NodeDef& node, absl::string_view function) {
  const auto text = [&](absl::string_view name) {
    const AttrDef* attr = node.FindAttr(name);
    return attr && !attr->strings.empty() ? attr->strings[0] : "";
  };
  const std::string shared_name = text("shared_name");
  if (shared_name.empty()) {
    return absl::StrCat(node.op, " node ", function, " ", node.name);
  }
  return absl::StrCat(node.op, " shared ", text("container"), " ", shared_name);
}

}  // namespace sluice::tensorflow
