// A TensorFlow graph as plain data, so that only the parser sees protobuf.

#ifndef GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_
#define GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/tensor_info.h"

namespace sluice::tensorflow {

// A tensor in a model, which takes memory only once it is asked for. Every call
// gives the same elements.
class LazyTensor {
 public:
  virtual ~LazyTensor() = default;
  virtual absl::StatusOr<Tensor> Get() const = 0;
};

// A single value is a list of one.
struct AttrDef {
  std::string name;
  std::vector<int64_t> ints;  // and bools
  std::vector<float> floats;
  std::vector<std::string> strings;  // and the names of functions
  std::vector<DType> types;          // kUnknown for those that Sluice lacks
  std::vector<TensorInfo> shapes;
  std::vector<std::shared_ptr<const LazyTensor>> tensors;
};

struct NodeDef {
  // Null if absent.
  const AttrDef* FindAttr(absl::string_view attr) const;

  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<AttrDef> attrs;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_
