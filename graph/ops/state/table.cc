#include "graph/ops/state/table.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/state/lookup_table.h"

namespace sluice::ops {
namespace {

absl::Status ExpectTable(ShapeContext& c) {
  return ExpectDType(c.input(0), DType::kObject, "the table");
}

absl::Status FindRule(ShapeContext& c) {
  const TensorInfo& fallback = c.input(2);
  const auto* table = c.value(0) ? ObjectIn<LookupTable>(*c.value(0)) : nullptr;
  TensorInfo& values = c.output();
  values = c.input(1).As(fallback.dtype);
  if (table != nullptr && values.ranked) {
    const Shape& each = table->options().value_shape;
    values.dims.insert(values.dims.end(), each.begin(), each.end());
  } else if (fallback.rank() != 0) {
    values = TensorInfo::Unranked(fallback.dtype);
  }
  return ExpectTable(c);
}

absl::Status SizeRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kInt64, {});
  return ExpectTable(c);
}

absl::Status ExportRule(ShapeContext& c) {
  const auto& attrs = c.attrs<TableExportAttrs>();
  c.output(0) = TensorInfo::Ranked(attrs.key_dtype, 1);
  c.output(1) = TensorInfo::Unranked(attrs.value_dtype);
  return ExpectTable(c);
}

absl::Status LoadRule(ShapeContext& c) {
  const auto& attrs = c.attrs<TableLoadAttrs>();
  RETURN_IF_ERROR(ExpectDType(c.input(1), DType::kString, "the file name"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 0, "the file name"));
  if (attrs.key_column < kWholeLine || attrs.value_column < kWholeLine) {
    return Invalid("there is no such column");
  }
  if (attrs.delimiter.size() != 1) {
    return Invalid("the delimiter must be one byte");
  }
  return ExpectTable(c);
}

constexpr Op TableOp(const char* name, int inputs, int outputs,
                     ShapeRule rule) {
  return {.name = name,
          .min_inputs = inputs,
          .num_outputs = outputs,
          .rule = rule,
          .traits = Op::kStateful};
}

}  // namespace

const Op kTableFind = TableOp("TableFind", 3, 1, FindRule);
const Op kTableSize = TableOp("TableSize", 1, 1, SizeRule);
const OpWith<TableExportAttrs> kTableExport =
    With<TableExportAttrs>(TableOp("TableExport", 1, 2, ExportRule));
const Op kTableFill = TableOp("TableFill", 3, 0, ExpectTable);
const Op kTableInsert = TableOp("TableInsert", 3, 0, ExpectTable);
const Op kTableRemove = TableOp("TableRemove", 2, 0, ExpectTable);
const OpWith<TableLoadAttrs> kTableLoad =
    With<TableLoadAttrs>(TableOp("TableLoad", 2, 0, LoadRule));

}  // namespace sluice::ops
