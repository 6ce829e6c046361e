// Ops on a LookupTable (graph/ops/state/lookup_table.h), which is input 0.

#ifndef GRAPH_OPS_STATE_TABLE_H_
#define GRAPH_OPS_STATE_TABLE_H_

#include <cstdint>
#include <string>

#include "graph/op.h"

namespace sluice::ops {

// (table, keys, default) -> each key's value. The default is one value, or one
// for each key.
extern const Op kTableFind;
// (table) -> the int64 number of keys.
extern const Op kTableSize;

// (table) -> (keys, values).
struct TableExportAttrs {
  DType key_dtype = DType::kUnknown;
  DType value_dtype = DType::kUnknown;
};
extern const OpWith<TableExportAttrs> kTableExport;

// (table, keys, values) -> ().
extern const Op kTableFill;
extern const Op kTableInsert;
// (table, keys) -> ().
extern const Op kTableRemove;

// Besides the position of a field in a line, a column may be:
inline constexpr int64_t kLineNumber = -1;
inline constexpr int64_t kWholeLine = -2;

// (table, file name) -> (). Fills the table with an entry for each line of a
// file, which must lie inside `folder`. Carriage returns are dropped.
struct TableLoadAttrs {
  std::string folder;
  int64_t key_column = 0;
  int64_t value_column = 0;
  std::string delimiter;  // one byte
  int64_t lines = -1;     // how many to read; -1 for all
  // Added to line numbers and, as in TensorFlow, to int32 fields.
  int64_t offset = 0;
};
extern const OpWith<TableLoadAttrs> kTableLoad;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_STATE_TABLE_H_
