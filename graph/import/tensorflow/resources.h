#ifndef GRAPH_IMPORT_TENSORFLOW_RESOURCES_H_
#define GRAPH_IMPORT_TENSORFLOW_RESOURCES_H_

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {

// What all graphs extracted from one model share. Thread-safe.
class Resources {
 public:
  // `folder` is empty for a model that has none.
  explicit Resources(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }

  // The scalar that holds the object of this name.
  Tensor FindOrCreate(const std::string& name,
                      absl::FunctionRef<ObjectPtr()> create);

 private:
  const std::string folder_;
  std::mutex mutex_;
  std::map<std::string, Tensor> objects_;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_RESOURCES_H_
