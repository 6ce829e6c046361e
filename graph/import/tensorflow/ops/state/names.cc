#include "graph/import/tensorflow/ops/state/names.h"

#include "absl/strings/str_cat.h"

namespace sluice::tensorflow {
namespace {

// The name that TensorFlow reserves for resources that have none.
constexpr char kAnonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

std::string InContainer(NodeContext& n, const char* kind,
                        const std::string& name) {
  const std::string container = n.String("container", "");
  return absl::StrCat(kind, " ", container == "localhost" ? "" : container, " ",
                      name);
}

}  // namespace

std::string VariableName(NodeContext& n) {
  const std::string name = n.String("shared_name", "");
  // For a resource variable, the empty name is one like any other.
  if (n.op() == "VarHandleOp") return InContainer(n, "resource", name);
  return InContainer(n, "reference", name.empty() ? n.node().name : name);
}

std::string TableName(NodeContext& n) {
  const bool by_node = n.Bool("use_node_name_sharing", false);
  const std::string name = n.String("shared_name", "");
  if (name.empty() ? !by_node : name == kAnonymous) {
    return InContainer(n, "private",
                       absl::StrCat(n.function(), " ", n.node().name));
  }
  return InContainer(n, "table", name.empty() ? n.node().name : name);
}

bool IsAnonymousVariable(NodeContext& n) {
  return n.op() == "VarHandleOp" && n.String("shared_name", "") == kAnonymous;
}

}  // namespace sluice::tensorflow
