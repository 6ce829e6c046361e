#include "graph/ops/state/variable.h"

#include <memory>
#include <utility>

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/array/indexing.h"
#include "graph/import/tensorflow/ops/state/names.h"
#include "graph/import/tensorflow/variables.h"
#include "graph/ops/array/array.h"

namespace sluice::tensorflow {
namespace {

using ops::ScatterMode;
using ops::VariableUpdate;

absl::Status LowerVariable(NodeContext& n) {
  TensorInfo type = n.ShapeAttr("shape", TensorInfo());
  // Old files write an unknown shape as an empty one.
  if (IsReferenceVariable(n.op()) && type.rank() == 0) type = {};
  type.dtype = n.Type("dtype");
  if (!IsPlain(type.dtype) && type.dtype != DType::kString) {
    return n.UnsupportedType("dtype");
  }
  n.Ignore({"debug_name"});
  const std::string name = VariableName(n);
  if (IsAnonymousVariable(n)) {
    return n.Yield(
        n.Add(ops::kNewVariable({.name = n.node().name, .type = type}), {}));
  }
  return n.Yield(n.Resource(
      name, [&] { return std::make_shared<Variable>(n.node().name, type); }));
}

// The variable fixes the dtype too.
Output Read(NodeContext& n) {
  return ReadVariable(n.builder(), n.input(0),
                      n.Type("dtype", DType::kUnknown));
}

absl::Status LowerRead(NodeContext& n) { return n.Yield(Read(n)); }

// Lowers as `op` on the variable's value and the other inputs.
absl::Status OnValue(NodeContext& n, absl::string_view op, Outputs others) {
  others.insert(others.begin(), Read(n));
  ASSIGN_OR_RETURN(Outputs outputs, n.LowerAs(op, std::move(others)));
  return n.Yield(std::move(outputs));
}

// Adds a node that writes. A reference goes on to the output.
absl::Status Write(NodeContext& n, Operation operation, const Outputs& inputs) {
  // Only an initializer can name a frozen variable here, and the loader has
  // made that very assignment.
  if (!FrozenVariable(n.builder(), n.input(0))) {
    n.Add(std::move(operation), inputs);
  }
  return TakesReference(n.op()) ? n.Yield(n.input(0)) : absl::OkStatus();
}

Lowering Update(VariableUpdate update) {
  return [update](NodeContext& n) {
    return Write(n, ops::kUpdateVariable({.update = update}), n.inputs());
  };
}

absl::Status Scatter(NodeContext& n, ScatterMode mode, Value indices,
                     Value updates) {
  return Write(n,
               ops::kUpdateVariable({.update = VariableUpdate::kScatterNd,
                                     .scatter = {.mode = mode}}),
               {n.input(0), indices, ScatterUpdates(mode, updates)});
}

Lowering ScatterNd(ScatterMode mode) {
  return [mode](NodeContext& n) {
    RefuseIgnoredIndices(n);
    return Scatter(n, mode, n.input(1), n.input(2));
  };
}

// Indices name rows, and a scalar update goes to all their elements.
Lowering ScatterRows(ScatterMode mode) {
  return [mode](NodeContext& n) {
    Value updates = n.input(2);
    if (n.info(2).rank() <= 0) {
      const Value row =
          ShapeOf(n.Wrap(ReadVariable(n.builder(), n.input(0), n.dtype(2))), 1);
      const Value shape = Concat({ShapeOf(n.input(1)), row});
      updates = Binary(ops::kBroadcastTo, updates, shape);
    }
    return Scatter(n, mode, ExpandDims(n.input(1), {-1}), updates);
  };
}

absl::Status LowerSliceAssign(NodeContext& n) {
  return Write(n,
               ops::kUpdateVariable({.update = VariableUpdate::kStridedUpdate,
                                     .slice = SliceMasks(n)}),
               n.inputs());
}

}  // namespace

void AddVariableLowerings(LoweringTable& table) {
  for (const char* op : {"VarHandleOp", "Variable", "VariableV2"}) {
    table.Add(op, LowerVariable);
  }
  table.Add("ReadVariableOp", LowerRead);
  table.Add("VarIsInitializedOp", Direct(ops::kVariableIsAssigned));
  table.Add("IsVariableInitialized", Direct(ops::kVariableIsAssigned));
  table.Add("DisableCopyOnRead", [](NodeContext& n) {
    n.IgnoreInput(0);  // no read copies anyway
    return absl::OkStatus();
  });
  table.Add("VariableShape",
            [](NodeContext& n) { return OnValue(n, "Shape", {}); });
  table.Add("ResourceGather", [](NodeContext& n) {
    n.Ignore({"validate_indices"});  // they are always checked
    const Value axis = n.IntLiteral(n.Int("batch_dims", 0));
    return OnValue(n, "GatherV2", {n.input(1), axis});
  });
  table.Add("ResourceGatherNd", [](NodeContext& n) {
    return OnValue(n, "GatherNd", {n.input(1)});
  });

  for (const std::string suffix : {"", "VariableOp"}) {
    table.Add("Assign" + suffix, [](NodeContext& n) {
      n.Ignore({"validate_shape"});  // the declared shape is always checked
      return Write(n, ops::kAssignVariable, n.inputs());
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
