#include "graph/import/tensorflow/lowering.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "graph/base/limits.h"
#include "graph/import/tensorflow/import.h"

namespace sluice::tensorflow {

#define SLUICE_TENSORFLOW_FAMILY(Name) \
  void Add##Name##Lowerings(LoweringTable&);
#include "graph/import/tensorflow/families.inc"
#undef SLUICE_TENSORFLOW_FAMILY

namespace {

// The length of a list argument, from an integer attr or a list of types.
absl::StatusOr<int64_t> ListLength(const AttrDef* attr) {
  if (attr == nullptr) return 0;
  if (!attr->placeholder.empty()) {
    return Unsupported("a number of outputs that the caller sets");
  }
  if (attr->ints.size() == 1) {
    return std::clamp<int64_t>(attr->ints[0], 0, kMaxOutputs);
  }
  return std::ssize(attr->types);
}

}  // namespace

Lowering Direct(Operation operation) {
  return [operation = std::move(operation)](NodeContext& n) {
    return n.YieldAll(n.Add(operation, n.inputs()));
  };
}

Lowering Ignoring(const char* attr, Lowering lower) {
  return [attr, lower = std::move(lower)](NodeContext& n) {
    n.Ignore({attr});
    return lower(n);
  };
}

void LoweringTable::Add(absl::string_view op, Lowering lower,
                        absl::string_view outputs) {
  rows_.push_back({std::string{op}, std::move(lower), std::string{outputs}});
}

void LoweringTable::AddStructural(absl::string_view op, Lowering lower,
                                  absl::string_view outputs) {
  Add(op, std::move(lower), outputs);
  rows_.back().structural = true;
}

const LoweringTable& BuiltInLowerings() {
  static const auto* const kTable = [] {
    auto* table = new LoweringTable;
#define SLUICE_TENSORFLOW_FAMILY(Name) Add##Name##Lowerings(*table);
#include "graph/import/tensorflow/families.inc"
#undef SLUICE_TENSORFLOW_FAMILY
    return table;
  }();
  return *kTable;
}

std::vector<std::string> SupportedOps() {
  std::vector<std::string> ops = {"Placeholder", "PlaceholderV2"};
  for (const auto& row : BuiltInLowerings().rows()) ops.push_back(row.op);
  std::ranges::sort(ops);
  return ops;
}

const LoweringTable::Row* FindLowering(absl::string_view op) {
  static const auto* const kRows = [] {
    auto* rows =
        new absl::flat_hash_map<absl::string_view, const LoweringTable::Row*>;
    for (const auto& row : BuiltInLowerings().rows()) {
      rows->emplace(row.op, &row);
    }
    return rows;
  }();
  const auto found = kRows->find(op);
  return found == kRows->end() ? nullptr : found->second;
}

absl::StatusOr<int64_t> FirstOutputOf(const LoweringTable::Row& row,
                                      const NodeDef& node,
                                      absl::string_view name) {
  if (row.outputs.empty()) return 0;
  int64_t position = 0;
  for (const absl::string_view argument : absl::StrSplit(row.outputs, ' ')) {
    const size_t star = argument.find('*');
    if (argument.substr(0, star) == name) return position;
    int64_t length = 1;
    if (star != absl::string_view::npos) {
      ASSIGN_OR_RETURN(length,
                       ListLength(node.FindAttr(argument.substr(star + 1))));
    }
    position += length;
  }
  return Invalid(row.op, " has no output named '", name, "'");
}

}  // namespace sluice::tensorflow
