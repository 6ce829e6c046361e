#include "graph/import/tensorflow/saved_model/restore.h"

#include <optional>
#include <utility>
#include <vector>

#include "graph/attrs_box.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/saved_model/checkpoint.h"
#include "graph/ops/state/variable.h"

namespace sluice::tensorflow {
namespace {

struct SavedTensorAttrs {
  std::string name;
  std::string slice;
  DType dtype = DType::kUnknown;
};

absl::Status SavedTensorRule(ShapeContext& c) {
  c.output() = TensorInfo::Unranked(c.attrs<SavedTensorAttrs>().dtype);
  return absl::OkStatus();
}

// () -> a tensor of the checkpoint. It has no kernel: Restore reads those that
// are needed.
const OpWith<SavedTensorAttrs> kSavedTensor = With<SavedTensorAttrs>(
    {.name = "SavedTensor", .min_inputs = 0, .rule = SavedTensorRule});

absl::Status LowerRestore(NodeContext& n) {
  n.IgnoreInput(0);  // the path: Restore reads the model's own checkpoint
  if (!n.input(1).constant() || !n.input(2).constant())
    return Unsupported("computed names");
  // Copies, since adding nodes moves what is known of the inputs.
  const Tensor names = *n.input(1).constant();
  const Tensor slices = *n.input(2).constant();
  const absl::Span<const DType> dtypes = n.Types("dtypes");
  if (names.values<std::string>().size() != dtypes.size() ||
      slices.values<std::string>().size() != dtypes.size()) {
    return Invalid("it needs one name and one slice for each dtype");
  }
  Outputs outputs;
  for (size_t i = 0; i < dtypes.size(); ++i) {
    outputs.push_back(
        n.Add(kSavedTensor({.name = names.data<std::string>()[i],
                            .slice = slices.data<std::string>()[i],
                            .dtype = dtypes[i]}),
              {}));
  }
  return n.Yield(std::move(outputs));
}

Object* ObjectAt(const Graph& graph, Output output) {
  const Tensor* value = graph.value(output);
  return value ? ObjectIn<Object>(*value) : nullptr;
}

// Opens the checkpoint when it is first read: a model may need none.
class Reader {
 public:
  explicit Reader(const std::string& folder) : folder_(folder) {}

  absl::StatusOr<Tensor> Read(const Node& saved) {
    if (!checkpoint_) {
      ASSIGN_OR_RETURN(checkpoint_, Checkpoint::Open(folder_));
    }
    const auto& attrs = saved.attrs.As<SavedTensorAttrs>();
    return checkpoint_->Read(attrs.name, attrs.slice);
  }

 private:
  const std::string& folder_;
  std::optional<Checkpoint> checkpoint_;
};

// The SavedTensor that `node` assigns to a variable, if that is what it does.
const Node* AssignedTensor(const Graph& graph, const Node& node) {
  if (node.op != &ops::kAssignVariable) return nullptr;
  const Node* source = &graph[node.inputs[1].node];
  while (source->op == &ops::kIdentity) source = &graph[source->inputs[0].node];
  return source->op == &kSavedTensor ? source : nullptr;
}

}  // namespace

void ObjectUses::Add(const Graph& graph, NodeId first) {
  for (NodeId id = first; id < graph.size(); ++id) {
    const Op* op = graph[id].op;
    if (op == &ops::kIdentity || op == &ops::kSwitch || op == &ops::kEnter ||
        op == &ops::kExit) {
      continue;
    }
    for (const Output input : graph[id].inputs) {
      Object* object = ObjectAt(graph, input);
      if (object == nullptr) continue;
      used.insert(object);
      if (op != &ops::kReadVariable && op != &ops::kVariableIsAssigned) {
        written.insert(object);
      }
    }
  }
}

absl::Status Restore(const std::string& folder, const std::set<Object*>& used,
                     NodeId gate, Graph& graph) {
  Reader reader(folder);
  std::vector<bool> needed(gate);
  for (NodeId id = gate - 1; id >= 0; --id) {
    Node& node = graph[id];
    // They would bring back the effects that are left out.
    node.controls.clear();
    Object* object =
        node.inputs.empty() ? nullptr : ObjectAt(graph, node.inputs[0]);
    if (node.op->is(Op::kStateful) && used.contains(object)) {
      auto* variable = dynamic_cast<Variable*>(object);
      if (const Node* saved = AssignedTensor(graph, node); saved && variable) {
        ASSIGN_OR_RETURN(Tensor value, reader.Read(*saved));
        RETURN_IF_ERROR(WithContext(variable->Assign(std::move(value)),
                                    folder + "/variables/variables.index"));
      } else {
        needed[id] = true;
        graph[gate].controls.push_back({id, Output::kWholeNode});
      }
    }
    if (!needed[id]) continue;
    for (const Output input : node.inputs) needed[input.node] = true;
    if (node.op == &kSavedTensor) {
      ASSIGN_OR_RETURN(const Tensor value, reader.Read(node));
      node.op = &ops::kConst;
      node.attrs = ops::kConst({.value = value}).attrs;
      node.outputs = {TensorInfo::Constant(value)};
    }
  }
  return absl::OkStatus();
}

void AddRestoreLowerings(LoweringTable& table) {
  table.AddStructural("RestoreV2", LowerRestore);
}

}  // namespace sluice::tensorflow
