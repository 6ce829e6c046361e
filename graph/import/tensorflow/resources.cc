#include "graph/import/tensorflow/resources.h"

namespace sluice::tensorflow {

Tensor Resources::FindOrCreate(const std::string& name,
                               absl::FunctionRef<ObjectPtr()> create) {
  const std::scoped_lock lock(mutex_);
  Tensor& handle = objects_[name];
  if (handle.size() == 0) handle = Tensor::Scalar(create());
  return handle;
}

}  // namespace sluice::tensorflow
