// TensorLists, and TensorArrays, whose flow value carries the same kind of list
// and whose handle carries nothing.

#include "graph/ops/state/list.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

// The dtype that a node reads, which its list fixes too.
DType Reading(NodeContext& n, absl::string_view attr = "element_dtype") {
  return n.Type(attr, DType::kUnknown);
}

Value Reserve(DType dtype, Value length, Value pattern) {
  return Binary(ops::kListReserve({.dtype = dtype}), length, pattern);
}

Value PatternOf(NodeContext& n, const TensorInfo& shape) {
  return shape.ranked ? n.IntsLiteral(shape.shape()) : n.IntLiteral(-1);
}

absl::Status LowerReserve(NodeContext& n) {
  return n.Yield(Reserve(n.Type("element_dtype"), n.input(1), n.input(0)));
}

absl::Status LowerEmpty(NodeContext& n) {
  n.IgnoreInput(1);  // a limit on the length, which could only fail a run
  return n.Yield(Reserve(n.Type("element_dtype"), n.IntLiteral(0), n.input(0)));
}

absl::Status LowerFromTensor(NodeContext& n) {
  n.IgnoreInput(1);  // the elements have a shape of their own
  return n.Yield(Unary(ops::kListUnstack, n.input(0)));
}

absl::Status LowerSplit(NodeContext& n) {
  n.IgnoreInput(1);  // the elements have a shape of their own
  return n.Yield(Binary(ops::kListSplit, n.input(0), n.input(2)));
}

absl::Status LowerGetItem(NodeContext& n) {
  return n.Yield(n.Add(ops::kListGet({.dtype = Reading(n)}), n.inputs()));
}

absl::Status LowerSetItem(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kListSet({.grow = n.Bool("resize_if_index_out_of_bounds", false)}),
      n.inputs()));
}

absl::Status LowerPopBack(NodeContext& n) {
  const Value last = n.Add(ops::kListGet({.dtype = Reading(n), .wrap = true}),
                           {n.input(0), n.IntLiteral(-1), n.input(1)});
  return n.Yield({Unary(ops::kListErase, n.input(0)), last});
}

absl::Status LowerGather(NodeContext& n) {
  return n.Yield(n.Add(ops::kListGather({.dtype = Reading(n)}), n.inputs()));
}

// The second version takes a length, which is -1 if the indices decide it.
absl::Status LowerScatter(NodeContext& n) {
  const Tensor* given = n.has_input(3) ? n.input(3).constant() : nullptr;
  const bool fixed = given && given->size() == 1 && IntAt(*given, 0) != -1;
  Value length = n.IntLiteral(0);
  if (fixed) {
    length = n.input(3);
  } else if (n.has_input(3) && !given) {
    length = Binary(ops::kMaximum, n.input(3), n.Scalar(n.dtype(3), 0));
  }
  return n.Yield(
      n.Add(ops::kListScatter({.grow = !fixed}),
            {Reserve(n.Type("element_dtype", n.dtype(0)), length, n.input(2)),
             n.input(1), n.input(0)}));
}

absl::Status LowerScatterInto(NodeContext& n) {
  return n.Yield(n.Add(ops::kListScatter({.grow = true}),
                       {n.input(0), n.input(2), n.input(1)}));
}

absl::Status LowerStack(NodeContext& n) {
  return n.Yield(n.Add(ops::kListStack({.dtype = Reading(n),
                                        .length = n.Int("num_elements", -1)}),
                       n.inputs()));
}

absl::Status LowerConcat(NodeContext& n) {
  TensorInfo shape = n.ShapeAttr("element_shape", TensorInfo());
  if (shape.rank() > 0) shape.dims[0] = kUnknownDim;
  return n.YieldAll(n.Add(ops::kListConcat({.dtype = Reading(n)}),
                          {n.input(0), PatternOf(n, shape)}));
}

absl::Status LowerConcatV2(NodeContext& n) {
  return n.YieldAll(n.Add(ops::kListConcat({.dtype = Reading(n)}), n.inputs()));
}

absl::Status LowerArray(NodeContext& n) {
  // The first two could only fail a run.
  n.Ignore(
      {"clear_after_read", "identical_element_shapes", "tensor_array_name"});
  const Value flow = Binary(
      ops::kListReserve({.dtype = n.Type("dtype"),
                         .growable = n.Bool("dynamic_size", false)}),
      n.input(0), PatternOf(n, n.ShapeAttr("element_shape", TensorInfo())));
  return n.Yield({n.IntLiteral(0), flow});
}

absl::Status LowerArrayRead(NodeContext& n) {
  return n.Yield(Binary(ops::kListGet({.dtype = Reading(n, "dtype")}),
                        n.input(2), n.input(1)));
}

// For the ops that take (handle, where, value, flow).
Lowering ArrayWrite(const Op& op) {
  return [&op](NodeContext& n) {
    return n.YieldAll(n.Add(op, {n.input(3), n.input(1), n.input(2)}));
  };
}

absl::Status LowerArrayGather(NodeContext& n) {
  const Value pattern =
      PatternOf(n, n.ShapeAttr("element_shape", TensorInfo()));
  return n.Yield(n.Add(ops::kListGather({.dtype = Reading(n, "dtype")}),
                       {n.input(2), n.input(1), pattern}));
}

absl::Status LowerArrayConcat(NodeContext& n) {
  TensorInfo shape = n.ShapeAttr("element_shape_except0", TensorInfo());
  shape.dims.insert(shape.dims.begin(), kUnknownDim);
  return n.YieldAll(n.Add(ops::kListConcat({.dtype = Reading(n, "dtype")}),
                          {n.input(1), PatternOf(n, shape)}));
}

absl::Status LowerArraySplit(NodeContext& n) {
  n.IgnoreInput(3);  // the list before, all of which is replaced
  return n.Yield(Binary(ops::kListSplit, n.input(1), n.input(2)));
}

absl::Status LowerArraySize(NodeContext& n) {
  return n.Yield(Unary(ops::kListLength({.dtype = DType::kInt32}), n.input(1)));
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
            Direct(ops::kListLength({.dtype = DType::kInt32})));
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
    const auto without_handle = [lower](NodeContext& n) {
      n.IgnoreInput(0);
      return lower(n);
    };
    table.Add(op, without_handle, outputs);
  };
  add("TensorArrayCloseV3", [](NodeContext& n) { return n.Yield(Outputs()); });
  add("TensorArrayConcatV3", LowerArrayConcat, "value lengths");
  add("TensorArrayGatherV3", LowerArrayGather);
  add("TensorArrayReadV3", LowerArrayRead);
  add("TensorArrayScatterV3", ArrayWrite(ops::kListScatter));
  add("TensorArraySizeV3", LowerArraySize);
  add("TensorArraySplitV3", LowerArraySplit);
  add("TensorArrayWriteV3", ArrayWrite(ops::kListSet));
}

}  // namespace sluice::tensorflow
