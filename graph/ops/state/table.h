// Ops on a LookupTable (graph/ops/state/lookup_table.h), which is input 0.

#ifndef GRAPH_OPS_STATE_TABLE_H_
#define GRAPH_OPS_STATE_TABLE_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// (table, keys, default) -> each key's value. The default is one value, or one
// for each key.
extern const Op kTableFind;
// (table) -> the int64 number of keys.
extern const Op kTableSize;
// (table) -> (keys, values). Attrs: key_dtype, value_dtype.
extern const Op kTableExport;

// (table, keys, values) -> ().
extern const Op kTableFill;
extern const Op kTableInsert;
// (table, keys) -> ().
extern const Op kTableRemove;

// Besides the position of a field in a line, a column may be:
inline constexpr int64_t kLineNumber = -1;
inline constexpr int64_t kWholeLine = -2;

// (table, file name) -> (). Fills the table with an entry for each line of a
// file, which must lie inside attr `folder`. Carriage returns are dropped.
// Attrs: key_column, value_column; delimiter; lines, how many to read, or -1;
// offset, which is added to line numbers and, as in TensorFlow, to int32
// fields.
extern const Op kTableLoad;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_STATE_TABLE_H_
