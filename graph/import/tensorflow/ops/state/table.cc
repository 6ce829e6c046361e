#include "graph/ops/state/table.h"

#include <string>
#include <utility>

#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/resources.h"
#include "graph/ops/state/lookup_table.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerTable(NodeContext& c, bool is_mutable) {
  LookupTable::Options options{.key_dtype = c.Type("key_dtype"),
                               .value_dtype = c.Type("value_dtype"),
                               .value_shape = c.ShapeAttr("value_shape").dims,
                               .is_mutable = is_mutable};
  c.Ignore({"initial_num_buckets", "max_load_factor"});  // hints for speed
  // A dense table's inputs are the keys that mark free places in a checkpoint.
  ASSIGN_OR_RETURN(options.reserved_keys,
                   Tensor::Zeros(options.key_dtype, {c.num_inputs()}));
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Tensor* key = c.value(i);
    if (!key || key->size() != 1 || key->dtype() != options.key_dtype) {
      return Unsupported("an empty or deleted key that is not one constant");
    }
    CopyElements(key->dtype(), key->data(),
                 options.reserved_keys.mutable_data<char>() + i * key->bytes(),
                 1);
  }
  ASSIGN_OR_RETURN(const ObjectPtr table,
                   LookupTable::Create(std::move(options)));
  return c.SetOutput(c.Resource(TableName(c), [&] { return table; }));
}

absl::Status LowerExport(NodeContext& c) {
  return c.Emit(
      ops::kTableExport, c.inputs(),
      {{"key_dtype", c.Type("Tkeys")}, {"value_dtype", c.Type("Tvalues")}});
}

absl::Status LowerLoad(NodeContext& c) {
  const Output here = c.builder().Literal(Tensor::Scalar<std::string>("."));
  ASSIGN_OR_RETURN(const std::string folder, c.AssetPath(here));
  return c.Emit(ops::kTableLoad, c.inputs(),
                {{"folder", folder},
                 {"key_column", c.Int("key_index")},
                 {"value_column", c.Int("value_index")},
                 {"delimiter", c.String("delimiter", "\t")},
                 {"lines", c.Int("vocab_size", -1)},
                 {"offset", c.Int("offset")}});
}

}  // namespace

void AddTableLowerings(LoweringTable& table) {
  // The first versions pass a reference to a string where we pass the table.
  const auto add = [&](absl::string_view op, const Lowering& lower,
                       absl::string_view outputs = "") {
    table.Add(op, lower, outputs);
    table.Add(absl::StrCat(op, "V2"), lower, outputs);
  };
  add("HashTable", [](NodeContext& c) { return LowerTable(c, false); });
  for (const char* op : {"MutableHashTable", "MutableHashTableOfTensors",
                         "MutableDenseHashTable"}) {
    add(op, [](NodeContext& c) { return LowerTable(c, true); });
  }
  add("InitializeTable", Direct(ops::kTableFill));
  add("InitializeTableFromTextFile", LowerLoad);
  add("LookupTableExport", LowerExport, "keys values");
  add("LookupTableFind", Direct(ops::kTableFind));
  add("LookupTableImport", Direct(ops::kTableFill));
  add("LookupTableInsert", Direct(ops::kTableInsert));
  add("LookupTableSize", Direct(ops::kTableSize));
  table.Add("LookupTableRemoveV2", Direct(ops::kTableRemove));
}

}  // namespace sluice::tensorflow
