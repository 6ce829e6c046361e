#include "graph/ops/state/table.h"

#include <string>
#include <utility>

#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/state/names.h"
#include "graph/ops/state/lookup_table.h"

namespace sluice::tensorflow {
namespace {

absl::Status LowerTable(NodeContext& n, bool is_mutable) {
  LookupTable::Options options{
      .key_dtype = n.Type("key_dtype"),
      .value_dtype = n.Type("value_dtype"),
      .value_shape = n.ShapeAttr("value_shape", TensorInfo()).shape(),
      .is_mutable = is_mutable};
  n.Ignore({"initial_num_buckets", "max_load_factor"});  // hints for speed
  // A dense table's inputs are the keys that mark free places in a checkpoint.
  ASSIGN_OR_RETURN(options.reserved_keys,
                   Tensor::Zeros(options.key_dtype, {n.num_inputs()}));
  for (int i = 0; i < n.num_inputs(); ++i) {
    const Tensor* key = n.input(i).constant();
    if (!key || key->size() != 1 || key->dtype() != options.key_dtype) {
      return Unsupported("an empty or deleted key that is not one constant");
    }
    CopyElements(key->dtype(), key->data(),
                 options.reserved_keys.mutable_data<char>() + i * key->bytes(),
                 1);
  }
  ASSIGN_OR_RETURN(const ObjectPtr table,
                   LookupTable::Create(std::move(options)));
  return n.Yield(n.Resource(TableName(n), [&] { return table; }));
}

absl::Status LowerExport(NodeContext& n) {
  return n.YieldAll(n.Add(
      ops::kTableExport({.key_dtype = n.Type("Tkeys", DType::kUnknown),
                         .value_dtype = n.Type("Tvalues", DType::kUnknown)}),
      n.inputs()));
}

absl::Status LowerLoad(NodeContext& n) {
  const Value here = n.Literal(Tensor::Scalar<std::string>("."));
  ASSIGN_OR_RETURN(const std::string folder, n.AssetPath(here));
  return n.YieldAll(
      n.Add(ops::kTableLoad({.folder = folder,
                             .key_column = n.Int("key_index"),
                             .value_column = n.Int("value_index"),
                             .delimiter = n.String("delimiter", "\t"),
                             .lines = n.Int("vocab_size", -1),
                             .offset = n.Int("offset", 0)}),
            n.inputs()));
}

}  // namespace

void AddTableLowerings(LoweringTable& table) {
  // The first versions pass a reference to a string where we pass the table.
  const auto add = [&](absl::string_view op, const Lowering& lower,
                       absl::string_view outputs = "") {
    table.Add(op, lower, outputs);
    table.Add(absl::StrCat(op, "V2"), lower, outputs);
  };
  add("HashTable", [](NodeContext& n) { return LowerTable(n, false); });
  for (const char* op : {"MutableHashTable", "MutableHashTableOfTensors",
                         "MutableDenseHashTable"}) {
    add(op, [](NodeContext& n) { return LowerTable(n, true); });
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
