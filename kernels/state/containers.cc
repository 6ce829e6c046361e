#include "graph/ops/state/containers.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "graph/base/limits.h"
#include "kernels/kernel.h"
#include "kernels/pacer.h"
#include "kernels/quoted.h"
#include "kernels/state/list_value.h"

namespace sluice {
namespace {

// Fills a row of shapes beyond the rank of its tensor.
constexpr int64_t kNoDim = -1;
constexpr int64_t kElementNs = 40;

const char* ElementAt(const Tensor& tensor, int64_t i) {
  return tensor.data<char>() + i * DTypeSize(tensor.dtype());
}

// Copies `count` elements from `source` to position i.
void CopyTo(Tensor& tensor, int64_t i, const void* source, int64_t count) {
  CopyElements(tensor.dtype(), source,
               tensor.mutable_data<char>() + i * DTypeSize(tensor.dtype()),
               count);
}

absl::StatusOr<ListEditor> NewList(const KernelContext& c, int64_t length) {
  return ListEditor::Create(
      c, {.declared = TensorInfo::Unranked(c.input(0).dtype())}, length);
}

absl::Status MakeOptional(const KernelContext& c) {
  if (c.num_inputs() == 0) {
    c.output().mutable_data<ObjectPtr>()->reset();
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(ListEditor editor, NewList(c, 1));
  RETURN_IF_ERROR(editor.Put(0, c.input(0)));
  return editor.Finish();
}

absl::Status IsPresent(const KernelContext& c) {
  *c.output().mutable_data<bool>() = *c.input(0).data<ObjectPtr>() != nullptr;
  return absl::OkStatus();
}

absl::Status Flatten(const KernelContext& c) {
  ASSIGN_OR_RETURN(const List* list, List::In(c.input(0)));
  int64_t total = 0;
  int rank = 0;
  for (int64_t i = 0; i < list->length(); ++i) {
    const Tensor* element = list->at(i);
    if (element == nullptr) return Invalid("element ", i, " is unset");
    rank = std::max(rank, element->rank());
    if (__builtin_add_overflow(total, element->size(), &total)) {
      return Invalid("the result is too large");
    }
  }
  RETURN_IF_ERROR(c.AllocateOutput(0, list->type().declared.dtype, {total}));
  RETURN_IF_ERROR(c.AllocateOutput(1, DType::kInt64, {list->length(), rank}));
  auto* shapes = c.output(1).mutable_data<int64_t>();
  std::fill_n(shapes, c.output(1).size(), kNoDim);
  Pacer pacer(c);
  for (int64_t i = 0, start = 0; i < list->length(); ++i) {
    const Tensor& element = *list->at(i);
    pacer.Spend(kElementNs + element.size());
    std::ranges::copy(element.shape(), shapes + i * rank);
    CopyTo(c.output(0), start, element.data(), element.size());
    start += element.size();
  }
  return absl::OkStatus();
}

absl::Span<const int64_t> ShapeAt(const Tensor& shapes, int64_t i) {
  auto row = shapes.values<int64_t>().subspan(i * shapes.dim(1), shapes.dim(1));
  while (!row.empty() && row.back() == kNoDim) row.remove_suffix(1);
  return row;
}

absl::Status CheckShapes(const Tensor& shapes, int64_t values, Pacer& pacer) {
  int64_t left = values;
  for (int64_t i = 0; i < shapes.dim(0) && left >= 0; ++i) {
    pacer.Spend(kElementNs);
    const absl::Span<const int64_t> shape = ShapeAt(shapes, i);
    if (shape.size() > kMaxRank || NumElements(shape) < 0) {
      return Invalid("row ", i, " of the shapes is not a shape");
    }
    left -= NumElements(shape);
  }
  if (left == 0) return absl::OkStatus();
  return Invalid("the shapes call for ", left < 0 ? "more" : "fewer",
                 " values than the ", values, " that are given");
}

absl::Status Unflatten(const KernelContext& c) {
  const Tensor& shapes = c.input(1);
  Pacer pacer(c);
  RETURN_IF_ERROR(CheckShapes(shapes, c.input(0).size(), pacer));
  ASSIGN_OR_RETURN(const Tensor values, c.Retain(c.input(0)));
  ASSIGN_OR_RETURN(ListEditor editor, NewList(c, shapes.dim(0)));
  Tensor element;
  for (int64_t i = 0, start = 0; i < shapes.dim(0); ++i) {
    pacer.Spend(kElementNs);
    const absl::Span<const int64_t> shape = ShapeAt(shapes, i);
    TensorAccess::SetType(element, values.dtype(),
                          Shape(shape.begin(), shape.end()));
    TensorAccess::Bind(element, ElementAt(values, start),
                       TensorAccess::Owner(values));
    RETURN_IF_ERROR(editor.Put(i, element));
    start += element.size();
  }
  return editor.Finish();
}

absl::Status SortEntries(const KernelContext& c) {
  const Tensor& keys = c.input(0);
  const absl::Span<const std::string> texts = keys.values<std::string>();
  const auto less = [&](int64_t a, int64_t b) {
    return texts.empty() ? IntAt(keys, a) < IntAt(keys, b)
                         : texts[a] < texts[b];
  };
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  Pacer pacer(c);
  std::ranges::sort(order, pacer.Paced(less, 10));
  for (int64_t i = 0; i < keys.size(); ++i) {
    const int64_t from = order[i];
    if (i > 0 && !less(order[i - 1], from)) {
      return Invalid(
          "the key ",
          texts.empty() ? absl::StrCat(IntAt(keys, from)) : Quoted(texts[from]),
          " is given twice");
    }
    CopyTo(c.output(0), i, ElementAt(keys, from), 1);
    CopyTo(c.output(1), i, ElementAt(c.input(1), from), 1);
  }
  return absl::OkStatus();
}

}  // namespace

void AddStateContainersKernels(KernelRegistry& registry) {
  registry.Add(ops::kOptional, Plain<MakeOptional>);
  registry.Add(ops::kIsPresent, Plain<IsPresent>);
  registry.Add(ops::kListFlatten, Plain<Flatten>);
  registry.Add(ops::kListUnflatten, Plain<Unflatten>);
  registry.Add(ops::kSortEntries, Plain<SortEntries>);
}

}  // namespace sluice
