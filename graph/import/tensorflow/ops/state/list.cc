// TensorLists, and TensorArrays, whose flow value carries the same kind of list
// and whose handle carries nothing.

#include "graph/ops/state/list.h"

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

// The attrs of an op that reads elements of the dtype in attr `name`.
Attrs Reading(const NodeContext& c, absl::string_view name = "element_dtype") {
  return {{"dtype", c.Type(name)}};
}

Output Reserve(const NodeContext& c, Output length, Output pattern) {
  return c.Add(ops::kListReserve, {length, pattern}, Reading(c));
}

Output PatternOf(const NodeContext& c, const TensorInfo& shape) {
  return shape.ranked ? c.builder().Ints(shape.dims) : c.builder().Int(-1);
}

absl::Status LowerReserve(NodeContext& c) {
  return c.SetOutput(Reserve(c, c.input(1), c.input(0)));
}

absl::Status LowerEmpty(NodeContext& c) {
  c.IgnoreInputs(1);  // a limit on the length, which could only fail a run
  return c.SetOutput(Reserve(c, c.builder().Int(0), c.input(0)));
}

absl::Status LowerFromTensor(NodeContext& c) {
  c.IgnoreInputs(1);  // the elements have a shape of their own
  return c.Emit(ops::kListUnstack, {c.input(0)});
}

absl::Status LowerSplit(NodeContext& c) {
  c.IgnoreInputs(1);  // the elements have a shape of their own
  return c.Emit(ops::kListSplit, {c.input(0), c.input(2)});
}

absl::Status LowerGetItem(NodeContext& c) {
  return c.Emit(ops::kListGet, c.inputs(), Reading(c));
}

absl::Status LowerSetItem(NodeContext& c) {
  return c.Emit(ops::kListSet, c.inputs(),
                {{"grow", c.Bool("resize_if_index_out_of_bounds")}});
}

absl::Status LowerPopBack(NodeContext& c) {
  const Output last =
      c.Add(ops::kListGet, {c.input(0), c.builder().Int(-1), c.input(1)},
            {{"dtype", c.Type("element_dtype")}, {"wrap", true}});
  return c.SetOutputs({c.Add(ops::kListErase, {c.input(0)}), last});
}

absl::Status LowerGather(NodeContext& c) {
  return c.Emit(ops::kListGather, c.inputs(), Reading(c));
}

// The second version takes a length, which is -1 if the indices decide it.
absl::Status LowerScatter(NodeContext& c) {
  Builder& b = c.builder();
  const Tensor* given = c.value(3);
  const bool fixed = given && given->size() == 1 && IntAt(*given, 0) != -1;
  Output length = b.Int(0);
  if (fixed) {
    length = c.input(3);
  } else if (c.num_inputs() > 3 && !given) {
    length = c.Add(ops::kMaximum, {c.input(3), b.Scalar(c.dtype(3), 0)});
  }
  return c.Emit(ops::kListScatter,
                {Reserve(c, length, c.input(2)), c.input(1), c.input(0)},
                {{"grow", !fixed}});
}

absl::Status LowerScatterInto(NodeContext& c) {
  return c.Emit(ops::kListScatter, {c.input(0), c.input(2), c.input(1)},
                {{"grow", true}});
}

absl::Status LowerStack(NodeContext& c) {
  return c.Emit(ops::kListStack, c.inputs(),
                {{"dtype", c.Type("element_dtype")},
                 {"length", c.Int("num_elements", -1)}});
}

absl::Status LowerConcat(NodeContext& c) {
  TensorInfo shape = c.ShapeAttr("element_shape");
  if (shape.rank() > 0) shape.dims[0] = kUnknownDim;
  return c.Emit(ops::kListConcat, {c.input(0), PatternOf(c, shape)},
                Reading(c));
}

absl::Status LowerConcatV2(NodeContext& c) {
  return c.Emit(ops::kListConcat, c.inputs(), Reading(c));
}

absl::Status LowerArray(NodeContext& c) {
  // The first two could only fail a run.
  c.Ignore(
      {"clear_after_read", "identical_element_shapes", "tensor_array_name"});
  const Output flow =
      c.Add(ops::kListReserve,
            {c.input(0), PatternOf(c, c.ShapeAttr("element_shape"))},
            {{"dtype", c.Type("dtype")}, {"growable", c.Bool("dynamic_size")}});
  return c.SetOutputs({c.builder().Int(0), flow});
}

absl::Status LowerArrayRead(NodeContext& c) {
  return c.Emit(ops::kListGet, {c.input(2), c.input(1)}, Reading(c, "dtype"));
}

// For the ops that take (handle, where, value, flow).
Lowering ArrayWrite(const Op& op) {
  return [&op](NodeContext& c) {
    return c.Emit(op, {c.input(3), c.input(1), c.input(2)});
  };
}

absl::Status LowerArrayGather(NodeContext& c) {
  const Output pattern = PatternOf(c, c.ShapeAttr("element_shape"));
  return c.Emit(ops::kListGather, {c.input(2), c.input(1), pattern},
                Reading(c, "dtype"));
}

absl::Status LowerArrayConcat(NodeContext& c) {
  TensorInfo shape = c.ShapeAttr("element_shape_except0");
  shape.dims.insert(shape.dims.begin(), kUnknownDim);
  return c.Emit(ops::kListConcat, {c.input(1), PatternOf(c, shape)},
                Reading(c, "dtype"));
}

absl::Status LowerArraySplit(NodeContext& c) {
  c.IgnoreInputs(3);  // the list before, all of which is replaced
  return c.Emit(ops::kListSplit, {c.input(1), c.input(2)});
}

absl::Status LowerArraySize(NodeContext& c) {
  return c.Emit(ops::kListLength, {c.input(1)}, {{"dtype", DType::kInt32}});
}

}  // namespace

void AddListLowerings(LoweringTable& table) {
  table.Add("EmptyTensorList", LowerEmpty);
  table.Add("TensorListConcat", LowerConcat, "tensor lengths");
  table.Add("TensorListConcatV2", LowerConcatV2, "tensor lengths");
  table.Add("TensorListFromTensor", LowerFromTensor);
  table.Add("TensorListGather", LowerGather);
  table.Add("TensorListGetItem", LowerGetItem);
  table.Add("TensorListLength",
            Direct(ops::kListLength, {{"dtype", DType::kInt32}}));
  table.Add("TensorListPopBack", LowerPopBack, "output_handle tensor");
  table.Add("TensorListPushBack", Direct(ops::kListInsert));
  table.Add("TensorListReserve", LowerReserve);
  table.Add("TensorListResize", Direct(ops::kListResize));
  table.Add("TensorListScatter", LowerScatter);
  table.Add("TensorListScatterIntoExistingList", LowerScatterInto);
  table.Add("TensorListScatterV2", LowerScatter);
  table.Add("TensorListSetItem", LowerSetItem);
  table.Add("TensorListSplit", LowerSplit);
  table.Add("TensorListStack", LowerStack);

  table.Add("TensorArrayV3", LowerArray, "handle flow");
  const auto add = [&](absl::string_view op, const Lowering& lower,
                       absl::string_view outputs = "") {
    const auto without_handle = [lower](NodeContext& c) {
      c.IgnoreInputs(0);
      return lower(c);
    };
    table.Add(op, without_handle, outputs);
  };
  add("TensorArrayCloseV3", [](NodeContext& c) { return c.SetOutputs({}); });
  add("TensorArrayConcatV3", LowerArrayConcat, "value lengths");
  add("TensorArrayGatherV3", LowerArrayGather);
  add("TensorArrayReadV3", LowerArrayRead);
  add("TensorArrayScatterV3", ArrayWrite(ops::kListScatter));
  add("TensorArraySizeV3", LowerArraySize);
  add("TensorArraySplitV3", LowerArraySplit);
  add("TensorArrayWriteV3", ArrayWrite(ops::kListSet));
}

}  // namespace sluice::tensorflow
