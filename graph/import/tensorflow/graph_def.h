// A TensorFlow graph as plain data, so that only the parser sees protobuf.

#ifndef GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_
#define GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/tensor/tensor_info.h"

namespace sluice::tensorflow {

// A tensor in a model, which takes memory only once it is asked for. Every call
// gives the same elements.
class LazyTensor {
 public:
  virtual ~LazyTensor() = default;
  // As StoredConstant gives it.
  virtual absl::StatusOr<TensorInfo> Stored() const = 0;
  absl::StatusOr<Tensor> Get() const;
  // If the file gives one value for a whole shape, those two; else false.
  virtual bool IsSplat(Tensor& value, Shape& shape) const = 0;
};

// What a dtype's number in a file stands for, such as "DT_INT4".
std::string TypeName(int number);

// A single value is a list of one.
struct AttrDef {
  std::string name;
  std::vector<int64_t> ints;  // and bools
  std::vector<float> floats;
  std::vector<std::string> strings;  // and the names of functions
  std::vector<DType> types;          // kUnknown for those that Sluice lacks
  std::vector<TensorInfo> shapes;
  std::vector<std::shared_ptr<const LazyTensor>> tensors;
  // For each function in `strings`, the attributes that it is called with.
  std::vector<std::vector<AttrDef>> function_attrs;
  // In a function, the name of the call's attribute that gives the value.
  std::string placeholder;
  int type_number = 0;  // of a single dtype, for TypeName
};

struct NodeDef {
  // Null if absent.
  const AttrDef* FindAttr(absl::string_view attr) const;

  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<AttrDef> attrs;
};

struct FunctionDef {
  struct Result {
    std::string name;
    std::string tensor;
  };

  std::string name;
  std::vector<std::string> arguments;
  std::vector<Result> results;
  // The nodes that run whether or not a result needs them.
  std::vector<std::string> effects;
  // For the attributes that a call leaves out.
  std::vector<AttrDef> defaults;
  std::vector<NodeDef> nodes;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<FunctionDef> functions;
  int producer = 0;  // the version of the format
  bool has_versions = false;
};

struct SignatureDef {
  struct Entry {
    std::string key;
    std::string tensor;
    TensorInfo type;
    std::shared_ptr<const LazyTensor> default_value;
    int type_number = 0;  // for TypeName; 0 if the file does not say
  };

  std::string name;
  std::vector<Entry> inputs;  // in order of their keys
  std::vector<Entry> outputs;
  std::string method;
};

// One of a SavedModel's graphs. Names are empty for what it lacks.
struct MetaGraphDef {
  struct Asset {
    std::string tensor;
    std::string filename;
  };

  GraphDef graph;
  std::vector<SignatureDef> signatures;
  std::string checkpoint_tensor;  // fed with the checkpoint's path
  std::string restore_op;
  std::string init_op;
  std::vector<Asset> assets;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_GRAPH_DEF_H_
