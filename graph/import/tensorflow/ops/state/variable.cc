#include "graph/import/tensorflow/variables.h"

#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/array/indexing.h"
#include "graph/import/tensorflow/resources.h"
#include "graph/ops/array/array.h"
#include "graph/ops/state/variable.h"

namespace sluice::tensorflow {
namespace {

using ops::ScatterMode;
using ops::VariableUpdate;

const Variable* Frozen(const Builder& b, Output handle) {
  const Tensor* value = b.value(handle);
  const Variable* variable = value ? ObjectIn<Variable>(*value) : nullptr;
  return variable && variable->frozen() ? variable : nullptr;
}

absl::Status LowerVariable(NodeContext& c) {
  TensorInfo type = c.ShapeAttr("shape");
  // Old files write an unknown shape as an empty one.
  if (IsReferenceVariable(c.op()) && type.rank() == 0) type = {};
  type.dtype = c.Type("dtype");
  if (!IsPlain(type.dtype) && type.dtype != DType::kString) {
    return Unsupported("this dtype");
  }
  c.Ignore({"debug_name"});
  const std::string name = VariableName(c);
  if (IsAnonymousVariable(c)) {
    Attrs attrs{{"name", c.node().name}, {"dtype", type.dtype}};
    if (type.ranked) attrs.Set({"shape", type.dims});
    return c.Emit(ops::kNewVariable, {}, attrs);
  }
  return c.SetOutput(c.Resource(
      name, [&] { return std::make_shared<Variable>(c.node().name, type); }));
}

absl::Status LowerRead(NodeContext& c) {
  return c.SetOutput(ReadVariable(c.builder(), c.input(0), c.Type("dtype")));
}

// Lowers as `op` on the variable's value and the other inputs.
absl::Status OnValue(NodeContext& c, absl::string_view op, Outputs others) {
  others.insert(others.begin(),
                ReadVariable(c.builder(), c.input(0), c.Type("dtype")));
  ASSIGN_OR_RETURN(Outputs outputs, c.LowerAs(op, std::move(others)));
  return c.SetOutputs(std::move(outputs));
}

// Adds a node that writes. A reference goes on to the output.
absl::Status Write(NodeContext& c, const Op& op, const Outputs& inputs,
                   Attrs attrs = {}) {
  // Only an initializer can name a frozen variable here, and the loader has
  // made that very assignment.
  if (!Frozen(c.builder(), c.input(0))) c.Add(op, inputs, std::move(attrs));
  return TakesReference(c.op()) ? c.SetOutput(c.input(0)) : absl::OkStatus();
}

Lowering Update(VariableUpdate update) {
  return [update](NodeContext& c) {
    return Write(c, ops::kUpdateVariable, c.inputs(), {{"update", update}});
  };
}

absl::Status Scatter(NodeContext& c, ScatterMode mode, Output indices,
                     Output updates) {
  return Write(c, ops::kUpdateVariable,
               {c.input(0), indices, ScatterUpdates(c, mode, updates)},
               {{"update", VariableUpdate::kScatterNd}, {"mode", mode}});
}

Lowering ScatterNd(ScatterMode mode) {
  return [mode](NodeContext& c) {
    RefuseIgnoredIndices(c);
    return Scatter(c, mode, c.input(1), c.input(2));
  };
}

// Indices name rows, and a scalar update goes to all their elements.
Lowering ScatterRows(ScatterMode mode) {
  return [mode](NodeContext& c) {
    Builder& b = c.builder();
    Output updates = c.input(2);
    if (c.info(2).rank() <= 0) {
      const Output row =
          c.Add(ops::kShape, {ReadVariable(b, c.input(0), c.dtype(2))},
                {{"start", 1}});
      const Output shape = c.Add(
          ops::kConcat, {c.Add(ops::kShape, {c.input(1)}), row}, {{"axis", 0}});
      updates = c.Add(ops::kBroadcastTo, {updates, shape});
    }
    return Scatter(c, mode, c.Add(ops::kExpandDims, {c.input(1), b.Int(-1)}),
                   updates);
  };
}

absl::Status LowerSliceAssign(NodeContext& c) {
  return Write(c, ops::kUpdateVariable, c.inputs(),
               {{"update", VariableUpdate::kStridedUpdate},
                {"begin_mask", c.Int("begin_mask")},
                {"end_mask", c.Int("end_mask")},
                {"ellipsis_mask", c.Int("ellipsis_mask")},
                {"new_axis_mask", c.Int("new_axis_mask")},
                {"shrink_mask", c.Int("shrink_axis_mask")}});
}

}  // namespace

bool IsReferenceVariable(absl::string_view op) {
  return op == "Variable" || op == "VariableV2";
}

bool TakesReference(absl::string_view op) {
  return op == "Assign" || op == "AssignAdd" || op == "AssignSub" ||
         op == "StridedSliceAssign" || op == "IsVariableInitialized" ||
         absl::StartsWith(op, "Ref") ||
         (absl::StartsWith(op, "Scatter") && op != "ScatterNd" &&
          op != "ScatterNdNonAliasingAdd");
}

Output ReadVariable(Builder& builder, Output handle, DType dtype) {
  if (const Variable* variable = Frozen(builder, handle)) {
    const absl::StatusOr<Tensor> value = variable->Read();
    if (value.ok()) return builder.Literal(*value);
  }
  return builder.Add(ops::kReadVariable, {handle}, {{"dtype", dtype}});
}

void AddVariableLowerings(LoweringTable& table) {
  for (const char* op : {"VarHandleOp", "Variable", "VariableV2"}) {
    table.Add(op, LowerVariable);
  }
  table.Add("ReadVariableOp", LowerRead);
  table.Add("VarIsInitializedOp", Direct(ops::kVariableIsAssigned));
  table.Add("IsVariableInitialized", Direct(ops::kVariableIsAssigned));
  table.Add("DisableCopyOnRead", [](NodeContext& c) {
    c.IgnoreInputs(0);  // no read copies anyway
    return absl::OkStatus();
  });
  table.Add("VariableShape",
            [](NodeContext& c) { return OnValue(c, "Shape", {}); });
  table.Add("ResourceGather", [](NodeContext& c) {
    c.Ignore({"validate_indices"});  // they are always checked
    const Output axis = c.builder().Int(c.Int("batch_dims"));
    return OnValue(c, "GatherV2", {c.input(1), axis});
  });
  table.Add("ResourceGatherNd", [](NodeContext& c) {
    return OnValue(c, "GatherNd", {c.input(1)});
  });

  for (const std::string suffix : {"", "VariableOp"}) {
    table.Add("Assign" + suffix, [](NodeContext& c) {
      c.Ignore({"validate_shape"});  // the declared shape is always checked
      return Write(c, ops::kAssignVariable, c.inputs());
    });
    table.Add("AssignAdd" + suffix, Update(VariableUpdate::kAdd));
    table.Add("AssignSub" + suffix, Update(VariableUpdate::kSub));
  }
  constexpr std::pair<const char*, ScatterMode> kModes[] = {
      {"Update", ScatterMode::kAssign}, {"Add", ScatterMode::kAdd},
      {"Sub", ScatterMode::kSubtract},  {"Mul", ScatterMode::kMultiply},
      {"Min", ScatterMode::kMin},       {"Max", ScatterMode::kMax}};
  for (const std::string prefix : {"", "Resource"}) {
    table.Add(prefix + "StridedSliceAssign", LowerSliceAssign);
    for (const auto& [name, mode] : kModes) {
      table.Add(prefix + "Scatter" + name, ScatterRows(mode));
      if (mode != ScatterMode::kMultiply) {
        table.Add(prefix + "ScatterNd" + name, ScatterNd(mode));
      }
    }
  }
}

}  // namespace sluice::tensorflow
