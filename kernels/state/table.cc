#include "graph/ops/state/table.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "graph/base/files.h"
#include "graph/ops/state/lookup_table.h"
#include "graph/ops/text/text.h"
#include "kernels/quoted.h"
#include "kernels/run_kernel.h"

namespace sluice {
namespace {

absl::StatusOr<LookupTable*> TableIn(const KernelContext& c) {
  if (auto* table = ObjectIn<LookupTable>(c.input(0))) return table;
  return Invalid("expected a table");
}

absl::Status Find(const KernelContext& c) {
  ASSIGN_OR_RETURN(const LookupTable* table, TableIn(c));
  const LookupTable::Options& options = table->options();
  Shape shape = c.input(1).shape();
  shape.insert(shape.end(), options.value_shape.begin(),
               options.value_shape.end());
  RETURN_IF_ERROR(c.AllocateOutput(0, options.value_dtype, shape));
  return table->Find(c.input(1), c.input(2), c.output());
}

absl::Status Size(const KernelContext& c) {
  ASSIGN_OR_RETURN(const LookupTable* table, TableIn(c));
  *c.output().mutable_data<int64_t>() = table->size();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareExport(const PrepareContext& p) {
  return Kernel{.run = [key = p.output(0).dtype, value = p.output(1).dtype](
                           const KernelContext& c) -> absl::Status {
    ASSIGN_OR_RETURN(const LookupTable* table, TableIn(c));
    ASSIGN_OR_RETURN(const auto contents, table->KeysAndValues());
    if (contents.first.dtype() != key || contents.second.dtype() != value) {
      return Invalid("the table does not map ", NameOf(key), " to ",
                     NameOf(value));
    }
    RETURN_IF_ERROR(c.SetOutput(0, contents.first));
    return c.SetOutput(1, contents.second);
  }};
}

absl::Status Fill(const KernelContext& c) {
  ASSIGN_OR_RETURN(LookupTable * table, TableIn(c));
  return table->Fill(c.input(1), c.input(2));
}

absl::Status Insert(const KernelContext& c) {
  ASSIGN_OR_RETURN(LookupTable * table, TableIn(c));
  return table->Insert(c.input(1), c.input(2));
}

absl::Status Remove(const KernelContext& c) {
  ASSIGN_OR_RETURN(LookupTable * table, TableIn(c));
  return table->Remove(c.input(1));
}

absl::StatusOr<Tensor> ReadColumn(absl::Span<const absl::string_view> lines,
                                  int64_t column, DType dtype,
                                  const ops::TableLoadAttrs& attrs) {
  const bool numbers = column == ops::kLineNumber;
  ASSIGN_OR_RETURN(Tensor fields,
                   AllocateTensor(numbers ? DType::kInt64 : DType::kString,
                                  {std::ssize(lines)}));
  const char delimiter = attrs.delimiter[0];
  const uint64_t offset = attrs.offset;
  for (size_t i = 0; i < lines.size(); ++i) {
    absl::string_view field = lines[i];
    if (field.empty()) return Invalid("line ", i + 1, " is empty");
    if (numbers) {
      fields.mutable_data<uint64_t>()[i] = offset + i;
      continue;
    }
    if (column != ops::kWholeLine) {
      const std::vector<absl::string_view> parts =
          absl::StrSplit(field, delimiter);
      if (column >= std::ssize(parts)) {
        return Invalid("line ", i + 1, " has no column ", column, ": ",
                       Quoted(field));
      }
      field = parts[column];
    }
    fields.mutable_data<std::string>()[i].assign(field.begin(), field.end());
  }
  if (numbers || dtype == DType::kString) return fields;
  ASSIGN_OR_RETURN(
      std::vector<Tensor> parsed,
      Evaluate(ops::kParseNumber, ops::kParseNumber({.dtype = dtype}).attrs,
               {fields}));
  for (size_t i = 0; dtype == DType::kInt32 && i < lines.size(); ++i) {
    parsed[0].mutable_data<uint32_t>()[i] += static_cast<uint32_t>(offset);
  }
  return parsed[0];
}

absl::Status FillFromText(std::string text, const ops::TableLoadAttrs& attrs,
                          LookupTable& table) {
  std::erase(text, '\r');
  std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  if (lines.empty()) return Invalid("the file is empty");
  const int64_t wanted = attrs.lines;
  if (wanted > std::ssize(lines)) {
    return Invalid("expected ", wanted, " lines, but there are ", lines.size());
  }
  if (wanted >= 0) lines.resize(wanted);
  ASSIGN_OR_RETURN(
      const Tensor keys,
      ReadColumn(lines, attrs.key_column, table.options().key_dtype, attrs));
  ASSIGN_OR_RETURN(const Tensor values,
                   ReadColumn(lines, attrs.value_column,
                              table.options().value_dtype, attrs));
  return table.Fill(keys, values);
}

absl::StatusOr<Kernel> PrepareLoad(const PrepareContext& p) {
  return Kernel{.run = [attrs = p.attrs<ops::TableLoadAttrs>()](
                           const KernelContext& c) -> absl::Status {
    ASSIGN_OR_RETURN(LookupTable * table, TableIn(c));
    ASSIGN_OR_RETURN(const std::string path,
                     PathInside(attrs.folder, *c.input(1).data<std::string>()));
    ASSIGN_OR_RETURN(std::string text, ReadFile(path));
    return WithContext(FillFromText(std::move(text), attrs, *table), path);
  }};
}

}  // namespace

void AddStateTableKernels(KernelRegistry& registry) {
  registry.Add(ops::kTableFind, Plain<Find>);
  registry.Add(ops::kTableSize, Plain<Size>);
  registry.Add(ops::kTableExport, PrepareExport);
  registry.Add(ops::kTableFill, Plain<Fill>);
  registry.Add(ops::kTableInsert, Plain<Insert>);
  registry.Add(ops::kTableRemove, Plain<Remove>);
  registry.Add(ops::kTableLoad, PrepareLoad);
}

}  // namespace sluice
