#include "graph/import/tensorflow/resources.h"

#include "absl/strings/str_cat.h"
#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {
namespace {

// The name that TensorFlow reserves for resources that have none.
constexpr char kAnonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

std::string InContainer(const NodeContext& c, const char* kind,
                        const std::string& name) {
  const std::string container = c.String("container");
  return absl::StrCat(kind, " ", container == "localhost" ? "" : container, " ",
                      name);
}

}  // namespace

Tensor Resources::FindOrCreate(const std::string& name,
                               absl::FunctionRef<ObjectPtr()> create) {
  const std::scoped_lock lock(mutex_);
  Tensor& handle = objects_[name];
  if (handle.size() == 0) handle = Tensor::Scalar(create());
  return handle;
}

std::string VariableName(const NodeContext& c) {
  const std::string name = c.String("shared_name");
  // For a resource variable, the empty name is one like any other.
  if (c.op() == "VarHandleOp") return InContainer(c, "resource", name);
  return InContainer(c, "reference", name.empty() ? c.node().name : name);
}

std::string TableName(const NodeContext& c) {
  const bool by_node = c.Bool("use_node_name_sharing");
  const std::string name = c.String("shared_name");
  if (name.empty() ? !by_node : name == kAnonymous) {
    return InContainer(c, "private",
                       absl::StrCat(c.function(), " ", c.node().name));
  }
  return InContainer(c, "table", name.empty() ? c.node().name : name);
}

bool IsAnonymousVariable(const NodeContext& c) {
  return c.op() == "VarHandleOp" && c.String("shared_name") == kAnonymous;
}

}  // namespace sluice::tensorflow
