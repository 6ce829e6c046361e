#include "graph/ops/state/list.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "graph/ops/dims.h"
#include "kernels/kernel.h"
#include "kernels/state/list_value.h"

namespace sluice {
namespace {

int64_t IndexIn(const Tensor& tensor) {
  return tensor.dtype() == DType::kInt32 ? *tensor.data<int32_t>()
                                         : IntAt(tensor, 0);
}

absl::Status OutOfRange(int64_t index, const List& list) {
  return Invalid("index ", index, " is out of range for a list of ",
                 list.length(), " elements");
}

// `index` as a position before `list.length() + beyond`.
absl::StatusOr<int64_t> Position(int64_t index, const List& list, bool wrap,
                                 int64_t beyond = 0) {
  const int64_t position = wrap && index < 0 ? index + list.length() : index;
  if (position < 0 || position >= list.length() + beyond) {
    return OutOfRange(index, list);
  }
  return position;
}

absl::Status CheckWritable(int64_t index, const List& list, bool grow) {
  const bool fits = index < list.length() || grow || list.type().growable;
  return index >= 0 && fits ? absl::OkStatus() : OutOfRange(index, list);
}

// A tensor seen as [outer, its size along an axis, inner].
struct AroundAxis {
  AroundAxis(absl::Span<const int64_t> dims, int axis)
      : outer(NumElements(dims.first(axis))),
        inner(NumElements(dims.subspan(axis + 1))) {}

  int64_t outer;
  int64_t inner;
};

// Copies `rows` runs of `count` elements, which start `*_stride` apart.
void CopyRows(const Tensor& from, int64_t from_start, int64_t from_stride,
              Tensor& to, int64_t to_start, int64_t to_stride, int64_t rows,
              int64_t count) {
  const size_t size = DTypeSize(to.dtype());
  for (int64_t row = 0; row < rows && count > 0; ++row) {
    CopyElements(
        to.dtype(), from.data<char>() + (from_start + row * from_stride) * size,
        to.mutable_data<char>() + (to_start + row * to_stride) * size, count);
  }
}

void FillWithZeros(Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    std::fill_n(tensor.mutable_data<std::string>(), tensor.size(), "");
  } else {
    std::fill_n(tensor.mutable_data<char>(), tensor.bytes(), 0);
  }
}

// Cuts a tensor along an axis. Where they can, the pieces share its elements.
class Cutter {
 public:
  static absl::StatusOr<Cutter> Create(const KernelContext& c,
                                       const Tensor& whole, int64_t axis,
                                       bool keep_axis) {
    ASSIGN_OR_RETURN(const int position, NormalizeAxis(axis, whole.rank()));
    Cutter cutter(c, whole, position, keep_axis);
    if (cutter.around_.outer == 1) {
      ASSIGN_OR_RETURN(cutter.whole_, c.Retain(whole));
    }
    return cutter;
  }

  int64_t extent() const { return whole_.dim(axis_); }
  const Shape& piece_shape() const { return shape_; }

  // Makes the `size` positions from `start` on element `index`.
  absl::Status Put(int64_t start, int64_t size, int64_t index,
                   ListEditor& editor) {
    const DType dtype = whole_.dtype();
    const int64_t inner = around_.inner;
    if (keep_axis_) shape_[axis_] = size;
    if (around_.outer == 1) {
      if (keep_axis_ || piece_.dtype() != dtype) {
        TensorAccess::SetType(piece_, dtype, shape_);
      }
      TensorAccess::Bind(piece_,
                         whole_.data<char>() + start * inner * DTypeSize(dtype),
                         TensorAccess::Owner(whole_));
    } else {
      ASSIGN_OR_RETURN(piece_, context_.Temporary(dtype, shape_));
      CopyRows(whole_, start * inner, extent() * inner, piece_, 0, size * inner,
               around_.outer, size * inner);
    }
    return editor.Put(index, piece_);
  }

 private:
  Cutter(const KernelContext& c, const Tensor& whole, int axis, bool keep_axis)
      : context_(c),
        whole_(whole),
        axis_(axis),
        keep_axis_(keep_axis),
        around_(whole.shape(), axis),
        shape_(whole.shape()) {
    if (!keep_axis) shape_.erase(shape_.begin() + axis);
  }

  const KernelContext& context_;
  Tensor whole_;
  int axis_;
  bool keep_axis_;
  AroundAxis around_;
  Shape shape_;
  Tensor piece_;
};

// What an op that reads elements expects of them.
class Reader {
 public:
  // The pattern is input `pattern`, if there are so many.
  static absl::StatusOr<Reader> Create(const PrepareContext& p, int pattern,
                                       DType dtype) {
    Reader reader;
    reader.pattern_.dtype = dtype;
    if (pattern < p.num_inputs()) {
      ASSIGN_OR_RETURN(reader.pattern_,
                       ParsePattern(reader.pattern_.dtype, p.input(pattern)));
    }
    return reader;
  }

  const TensorInfo& pattern() const { return pattern_; }

  absl::Status Check(const Tensor& element) const {
    if (Admits(pattern_, element)) return absl::OkStatus();
    return Invalid("expected elements of ", pattern_.ToString(), ", but got ",
                   element.TypeString());
  }

  // What the list and the pattern say of every element.
  absl::StatusOr<TensorInfo> Expected(const List& list) const {
    TensorInfo type = list.type().declared;
    if (!type.ranked) return pattern_.As(type.dtype);
    // The shape of an unstacked tensor's slices binds nothing.
    if (pattern_.ranked && type.size() < 0) {
      ASSIGN_OR_RETURN(type.dims, ops::MergeShapes(type.dims, pattern_.dims,
                                                   "the element shapes"));
    }
    return type;
  }

  // A tensor without elements that has the type of an unset one. With an
  // `axis`, it has `size` there.
  absl::StatusOr<Tensor> UnsetType(const List& list,
                                   std::optional<int64_t> axis = {},
                                   int64_t size = 0) const {
    ASSIGN_OR_RETURN(TensorInfo type, Expected(list));
    if (type.size() < 0 && list.sample()) {
      type = TensorInfo::Of(type.dtype, list.sample()->shape());
    }
    if (axis && type.ranked) {
      ASSIGN_OR_RETURN(const int position, NormalizeAxis(*axis, type.rank()));
      type.dims[position] = size;
    }
    if (type.size() < 0) {
      return Invalid("the shape of an unset element, ", type.ToString(),
                     ", is not fully known");
    }
    Tensor unset = Tensor::View(type.dtype, nullptr, type.shape());
    if (!axis) RETURN_IF_ERROR(Check(unset));
    return unset;
  }

  // Stacks the elements at position(0), ... position(count - 1) into output 0.
  absl::Status Stack(const KernelContext& c, const List& list, int64_t count,
                     absl::FunctionRef<int64_t(int64_t)> position,
                     int64_t axis) const {
    const Tensor* first = nullptr;
    bool any_unset = false;
    for (int64_t i = 0; i < count; ++i) {
      const Tensor* element = list.at(position(i));
      any_unset |= element == nullptr;
      if (first == nullptr) first = element;
      if (element != nullptr && element->shape() != first->shape()) {
        return Invalid("cannot stack ", first->TypeString(), " and ",
                       element->TypeString());
      }
    }
    ASSIGN_OR_RETURN(const Tensor type, first ? *first : UnsetType(list));
    RETURN_IF_ERROR(Check(type));
    ASSIGN_OR_RETURN(const int new_axis, NormalizeAxis(axis, type.rank() + 1));
    Shape shape = type.shape();
    shape.insert(shape.begin() + new_axis, count);
    RETURN_IF_ERROR(c.AllocateOutput(0, type.dtype(), shape));
    if (any_unset) FillWithZeros(c.output());
    const auto [outer, inner] = AroundAxis(shape, new_axis);
    for (int64_t i = 0; i < count; ++i) {
      if (const Tensor* element = list.at(position(i))) {
        CopyRows(*element, 0, inner, c.output(), i * inner, count * inner,
                 outer, inner);
      }
    }
    return absl::OkStatus();
  }

 private:
  TensorInfo pattern_;
};

// A kernel that calls run(context, the list in input 0).
template <typename Run>
Kernel OnList(Run run, double cost_ns = 0) {
  return {
      .run = [run = std::move(run)](const KernelContext& c) -> absl::Status {
        ASSIGN_OR_RETURN(const List* list, List::In(c.input(0)));
        return run(c, *list);
      },
      .cost_ns = cost_ns};
}

constexpr double kStepNs = 40;

absl::StatusOr<Kernel> PrepareReserve(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ListReserveAttrs>();
  ListType type{.declared = TensorInfo::Unranked(attrs.dtype),
                .binding = true,
                .growable = attrs.growable};
  if (p.num_inputs() > 1) {
    ASSIGN_OR_RETURN(type.declared,
                     ParsePattern(type.declared.dtype, p.input(1)));
  }
  return Kernel{.run = [type](const KernelContext& c) -> absl::Status {
    ASSIGN_OR_RETURN(ListEditor editor,
                     ListEditor::Create(c, type, IndexIn(c.input(0))));
    return editor.Finish();
  }};
}

absl::StatusOr<Kernel> PrepareUnstack(const PrepareContext& p) {
  return Kernel{.run = [axis = p.attrs<ops::ListUnstackAttrs>().axis](
                           const KernelContext& c) -> absl::Status {
    ASSIGN_OR_RETURN(Cutter cutter, Cutter::Create(c, c.input(0), axis, false));
    const ListType type{
        .declared = TensorInfo::Of(c.input(0).dtype(), cutter.piece_shape())};
    ASSIGN_OR_RETURN(ListEditor editor,
                     ListEditor::Create(c, type, cutter.extent()));
    for (int64_t i = 0; i < cutter.extent(); ++i) {
      RETURN_IF_ERROR(cutter.Put(i, 1, i, editor));
    }
    return editor.Finish();
  }};
}

absl::StatusOr<Kernel> PrepareSplit(const PrepareContext& p) {
  return Kernel{.run = [axis = p.attrs<ops::ListSplitAttrs>().axis](
                           const KernelContext& c) -> absl::Status {
    ASSIGN_OR_RETURN(Cutter cutter, Cutter::Create(c, c.input(0), axis, true));
    const Tensor& sizes = c.input(1);
    const bool even = sizes.rank() == 0;
    const int64_t step = even ? IndexIn(sizes) : 1;
    if (step <= 0) return Invalid("pieces cannot have size ", step);
    const int64_t extent = cutter.extent();
    const int64_t count =
        even ? extent / step + (extent % step != 0) : sizes.size();
    const ListType type{.declared = TensorInfo::Unranked(c.input(0).dtype())};
    ASSIGN_OR_RETURN(ListEditor editor, ListEditor::Create(c, type, count));
    int64_t start = 0;
    int64_t i = 0;
    for (; i < count; ++i) {
      const int64_t left = extent - start;
      const int64_t size = even ? std::min(step, left) : IntAt(sizes, i);
      if (size < 0 || size > left) break;
      RETURN_IF_ERROR(cutter.Put(start, size, i, editor));
      start += size;
    }
    if (i < count || start < extent) {
      return Invalid("the sizes do not add up to ", extent);
    }
    return editor.Finish();
  }};
}

absl::StatusOr<Kernel> PrepareLength(const PrepareContext&) {
  return OnList([](const KernelContext& c, const List& list) {
    if (c.output().dtype() == DType::kInt32) {
      *c.output().mutable_data<int32_t>() = static_cast<int32_t>(list.length());
    } else {
      *c.output().mutable_data<int64_t>() = list.length();
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> PrepareGet(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ListGetAttrs>();
  ASSIGN_OR_RETURN(const Reader reader, Reader::Create(p, 2, attrs.dtype));
  // SetOutput checks an element against a static output.
  const bool check = !p.output().is_static();
  return OnList([reader, check, wrap = attrs.wrap](
                    const KernelContext& c, const List& list) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t index,
                     Position(IndexIn(c.input(1)), list, wrap));
    if (const Tensor* element = list.at(index)) {
      if (check) RETURN_IF_ERROR(reader.Check(*element));
      return c.SetOutput(0, *element);
    }
    ASSIGN_OR_RETURN(const Tensor type, reader.UnsetType(list));
    RETURN_IF_ERROR(c.AllocateOutput(0, type.dtype(), type.shape()));
    FillWithZeros(c.output());
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> PrepareSet(const PrepareContext& p) {
  return OnList(
      [grow = p.attrs<ops::ListSetAttrs>().grow](const KernelContext& c,
                                                 const List& list) {
        const int64_t index = IndexIn(c.input(1));
        RETURN_IF_ERROR(CheckWritable(index, list, grow));
        ListEditor editor(c, list);
        RETURN_IF_ERROR(editor.Put(index, c.input(2)));
        return editor.Finish();
      },
      kStepNs);
}

// `list` with `removed` elements at `index` giving way to `added`, if any.
absl::Status Splice(const KernelContext& c, const List& list, int64_t index,
                    int64_t removed, const Tensor* added) {
  const int64_t shift = (added != nullptr) - removed;
  const bool at_end = index + removed == list.length();
  ASSIGN_OR_RETURN(
      ListEditor editor,
      at_end ? ListEditor(c, list)
             : ListEditor::Create(c, list.type(), list.length() + shift));
  if (at_end) RETURN_IF_ERROR(editor.Resize(index));
  for (int64_t i = 0; !at_end && i < list.length(); ++i) {
    const Tensor* element = list.at(i);
    if (element == nullptr || (i >= index && i < index + removed)) continue;
    RETURN_IF_ERROR(editor.Put(i < index ? i : i + shift, *element));
  }
  if (added != nullptr) RETURN_IF_ERROR(editor.Put(index, *added));
  return editor.Finish();
}

absl::StatusOr<Kernel> PrepareInsert(const PrepareContext& p) {
  return OnList(
      [wrap = p.attrs<ops::ListInsertAttrs>().wrap](
          const KernelContext& c, const List& list) -> absl::Status {
        const int64_t given =
            c.num_inputs() > 2 ? IndexIn(c.input(2)) : list.length();
        ASSIGN_OR_RETURN(const int64_t index, Position(given, list, wrap, 1));
        return Splice(c, list, index, 0, &c.input(1));
      },
      kStepNs);
}

absl::StatusOr<Kernel> PrepareErase(const PrepareContext& p) {
  return OnList([wrap = p.attrs<ops::ListInsertAttrs>().wrap](
                    const KernelContext& c, const List& list) -> absl::Status {
    const int64_t given =
        c.num_inputs() > 1 ? IndexIn(c.input(1)) : list.length() - 1;
    ASSIGN_OR_RETURN(const int64_t index, Position(given, list, wrap));
    return Splice(c, list, index, 1, nullptr);
  });
}

absl::StatusOr<Kernel> PrepareResize(const PrepareContext&) {
  return OnList([](const KernelContext& c, const List& list) {
    ListEditor editor(c, list);
    RETURN_IF_ERROR(editor.Resize(IndexIn(c.input(1))));
    return editor.Finish();
  });
}

absl::StatusOr<Kernel> PrepareScatter(const PrepareContext& p) {
  return OnList([grow = p.attrs<ops::ListSetAttrs>().grow](
                    const KernelContext& c, const List& list) -> absl::Status {
    ASSIGN_OR_RETURN(Cutter cutter, Cutter::Create(c, c.input(2), 0, false));
    ListEditor editor(c, list);
    for (int64_t i = 0; i < cutter.extent(); ++i) {
      const int64_t index = IntAt(c.input(1), i);
      RETURN_IF_ERROR(CheckWritable(index, list, grow));
      RETURN_IF_ERROR(cutter.Put(i, 1, index, editor));
    }
    return editor.Finish();
  });
}

absl::StatusOr<Kernel> PrepareGather(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const Reader reader,
                   Reader::Create(p, 2, p.attrs<ops::ListGatherAttrs>().dtype));
  return OnList([reader](const KernelContext& c, const List& list) {
    const Tensor& indices = c.input(1);
    const auto position = [&](int64_t i) { return IntAt(indices, i); };
    for (int64_t i = 0; i < indices.size(); ++i) {
      RETURN_IF_ERROR(Position(position(i), list, false).status());
    }
    return reader.Stack(c, list, indices.size(), position, 0);
  });
}

absl::StatusOr<Kernel> PrepareStack(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ListStackAttrs>();
  ASSIGN_OR_RETURN(const Reader reader, Reader::Create(p, 1, attrs.dtype));
  const int64_t axis = attrs.axis;
  const std::optional<Shape> if_empty = attrs.if_empty;
  return OnList([=, length = attrs.length](const KernelContext& c,
                                           const List& list) -> absl::Status {
    if (length >= 0 && length != list.length()) {
      return Invalid("expected a list of ", length, " elements, but it has ",
                     list.length());
    }
    if (if_empty && list.length() == 0) {
      Shape shape = *if_empty;
      ASSIGN_OR_RETURN(const int new_axis,
                       NormalizeAxis(axis, std::ssize(shape) + 1));
      shape.insert(shape.begin() + new_axis, 0);
      return c.AllocateOutput(0, list.type().declared.dtype, shape);
    }
    return reader.Stack(c, list, list.length(), std::identity(), axis);
  });
}

// The result of joining no elements.
absl::Status ConcatNone(const KernelContext& c, const List& list,
                        const Reader& reader, int64_t axis) {
  ASSIGN_OR_RETURN(const TensorInfo expected, reader.Expected(list));
  for (TensorInfo type : {reader.pattern(), expected}) {
    if (!type.ranked) continue;
    ASSIGN_OR_RETURN(const int position, NormalizeAxis(axis, type.rank()));
    type.dims[position] = 0;
    if (type.size() == 0)
      return c.AllocateOutput(0, expected.dtype, type.shape());
  }
  return Invalid("the list is empty, and the shape of its elements is unknown");
}

absl::Status Concat(const KernelContext& c, const List& list,
                    const Reader& reader, int64_t given_axis) {
  RETURN_IF_ERROR(c.AllocateOutput(1, DType::kInt64, {list.length()}));
  if (list.length() == 0) return ConcatNone(c, list, reader, given_axis);
  auto* sizes = c.output(1).mutable_data<int64_t>();
  Tensor unset;
  Shape shape;
  int axis = 0;
  int64_t total = 0;
  for (int64_t i = 0; i < list.length(); ++i) {
    if (list.at(i) != nullptr) {
      RETURN_IF_ERROR(reader.Check(*list.at(i)));
    } else if (c.num_inputs() > 2 && i < c.input(2).size()) {
      ASSIGN_OR_RETURN(
          unset, reader.UnsetType(list, given_axis, IntAt(c.input(2), i)));
    } else {
      ASSIGN_OR_RETURN(unset, reader.UnsetType(list));
    }
    const Tensor& element = list.at(i) ? *list.at(i) : unset;
    if (i == 0) {
      ASSIGN_OR_RETURN(axis, NormalizeAxis(given_axis, element.rank()));
      shape = element.shape();
    }
    if (element.rank() == shape.size()) shape[axis] = element.dim(axis);
    if (element.shape() != shape) {
      return Invalid("element ", i, " is ", element.TypeString(),
                     ", which does not fit those before it");
    }
    sizes[i] = shape[axis];
    if (__builtin_add_overflow(total, sizes[i], &total)) {
      return Invalid("the result is too large");
    }
  }
  shape[axis] = total;
  RETURN_IF_ERROR(c.AllocateOutput(0, list.type().declared.dtype, shape));
  if (unset.dtype() != DType::kUnknown) FillWithZeros(c.output());
  const auto [outer, inner] = AroundAxis(shape, axis);
  for (int64_t i = 0, start = 0; i < list.length(); start += sizes[i++]) {
    if (const Tensor* element = list.at(i)) {
      CopyRows(*element, 0, sizes[i] * inner, c.output(), start * inner,
               total * inner, outer, sizes[i] * inner);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareConcat(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ListConcatAttrs>();
  ASSIGN_OR_RETURN(const Reader reader, Reader::Create(p, 1, attrs.dtype));
  return OnList(
      [reader, axis = attrs.axis](const KernelContext& c, const List& list) {
        return Concat(c, list, reader, axis);
      });
}

}  // namespace

void AddStateListKernels(KernelRegistry& registry) {
  registry.Add(ops::kListReserve, PrepareReserve);
  registry.Add(ops::kListUnstack, PrepareUnstack);
  registry.Add(ops::kListSplit, PrepareSplit);
  registry.Add(ops::kListLength, PrepareLength);
  registry.Add(ops::kListGet, PrepareGet);
  registry.Add(ops::kListSet, PrepareSet);
  registry.Add(ops::kListInsert, PrepareInsert);
  registry.Add(ops::kListErase, PrepareErase);
  registry.Add(ops::kListResize, PrepareResize);
  registry.Add(ops::kListScatter, PrepareScatter);
  registry.Add(ops::kListGather, PrepareGather);
  registry.Add(ops::kListStack, PrepareStack);
  registry.Add(ops::kListConcat, PrepareConcat);
}

}  // namespace sluice
