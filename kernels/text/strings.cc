// Kernels that make strings from strings.

#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "graph/base/fork.h"
#include "graph/ops/text/text.h"
#include "kernels/text/support.h"
#include "kernels/text/utf8.h"

namespace sluice {
namespace {

using String = std::string;

absl::StatusOr<Kernel> PrepareCase(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::StringCaseAttrs>();
  return MapStrings<String>(
      [upper = attrs.upper, utf8 = attrs.utf8](const String& x, String& y) {
        y = utf8    ? ChangeCase(x, upper)
            : upper ? absl::AsciiStrToUpper(x)
                    : absl::AsciiStrToLower(x);
        return absl::OkStatus();
      });
}

absl::StatusOr<Kernel> PrepareStrip(const PrepareContext&) {
  return MapStrings<String>([](const String& x, String& y) {
    y = String(absl::StripAsciiWhitespace(x));
    return absl::OkStatus();
  });
}

int64_t Length(absl::string_view text, bool utf8) {
  return std::ssize(text) -
         (utf8 ? std::ranges::count_if(text, IsTrailByte) : 0);
}

absl::StatusOr<Kernel> PrepareLength(const PrepareContext& p) {
  return MapStrings<int32_t>([utf8 = p.attrs<ops::StringLengthAttrs>().utf8](
                                 const String& x, int32_t& y) {
    y = static_cast<int32_t>(Length(x, utf8));
    return absl::OkStatus();
  });
}

// The element of `x` that broadcasts to element `i` of `y`.
int64_t Source(const Tensor& x, const Tensor& y, int64_t i) {
  if (x.size() == y.size()) return i;
  int64_t source = 0;
  int64_t stride = 1;
  for (int back = 1; back <= x.rank(); ++back) {
    const int64_t size = x.dim(x.rank() - back);
    source += i % size * stride;
    stride *= size;
    i /= y.dim(y.rank() - back);
  }
  return source;
}

// The offset `count` bytes or characters after `offset`, or the end.
size_t Advance(const String& text, size_t offset, uint64_t count, bool utf8) {
  if (!utf8) return offset + std::min<uint64_t>(count, text.size() - offset);
  for (; count > 0 && offset < text.size(); --count) {
    ++offset;
    while (offset < text.size() && IsTrailByte(text[offset])) ++offset;
  }
  return offset;
}

absl::StatusOr<Kernel> PrepareSubstring(const PrepareContext& p) {
  return Kernel{.run = [utf8 = p.attrs<ops::SubstringAttrs>().utf8](
                           const KernelContext& c) {
    Tensor& y = c.output();
    Pacer pacer(c);
    for (int64_t i = 0; i < y.size(); ++i) {
      const String& text = c.input(0).data<String>()[Source(c.input(0), y, i)];
      pacer.Spend(StringNs(text));
      const int64_t start = IntAt(c.input(1), Source(c.input(1), y, i));
      const int64_t count = IntAt(c.input(2), Source(c.input(2), y, i));
      const int64_t length = Length(text, utf8);
      if (start < -length || start > length) {
        return Invalid("position ", start, " is out of range for ",
                       Quoted(text));
      }
      const size_t begin =
          Advance(text, 0, start < 0 ? start + length : start, utf8);
      const size_t end =
          utf8 && count < 0 ? begin : Advance(text, begin, count, utf8);
      y.mutable_data<String>()[i].assign(text, begin, end - begin);
    }
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareJoin(const PrepareContext& p) {
  return Kernel{.run = [separator = p.attrs<ops::StringJoinAttrs>().separator](
                           const KernelContext& c) {
    Tensor& y = c.output();
    Pacer pacer(c);
    for (int64_t i = 0; i < y.size(); ++i) {
      String& text = y.mutable_data<String>()[i];
      text.clear();
      for (int k = 0; k < c.num_inputs(); ++k) {
        if (k > 0) text += separator;
        text += c.input(k).data<String>()[Source(c.input(k), y, i)];
      }
      pacer.Spend(StringNs(text));
    }
    return absl::OkStatus();
  }};
}

// The offsets of the elements along `axes`, of which the first varies fastest.
std::vector<int64_t> OffsetsAlong(const Shape& dims,
                                  const std::vector<int>& axes) {
  std::vector<int64_t> offsets = {0};
  for (const int axis : axes) {
    const int64_t stride = NumElements(absl::MakeSpan(dims).subspan(axis + 1));
    const size_t count = offsets.size();
    offsets.resize(count * dims[axis]);
    for (size_t i = count; i < offsets.size(); ++i) {
      offsets[i] = offsets[i - count] + stride;
    }
  }
  return offsets;
}

void ClearStrings(Tensor& tensor) {
  std::fill_n(tensor.mutable_data<String>(), tensor.size(), "");
}

absl::StatusOr<Kernel> PrepareReduce(const PrepareContext& p) {
  const int rank = p.input(0).rank();
  std::vector<int> joined;
  for (const int64_t axis : Int64s(*p.value(1))) {
    joined.push_back(axis < 0 ? axis + rank : axis);
  }
  std::vector<int> kept;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (std::ranges::count(joined, axis) == 0) kept.push_back(axis);
  }
  return Kernel{
      .run = [joined, kept,
              separator = p.attrs<ops::StringReduceAttrs>().separator](
                 const KernelContext& c) {
        const Tensor& x = c.input(0);
        ClearStrings(c.output());
        if (x.size() == 0) return absl::OkStatus();
        const std::vector<int64_t> parts = OffsetsAlong(x.shape(), joined);
        String* y = c.output().mutable_data<String>();
        Pacer pacer(c);
        for (const int64_t first : OffsetsAlong(x.shape(), kept)) {
          for (const int64_t part : parts) {
            pacer.Spend(StringNs(x.data<String>()[first + part]));
            if (part > 0) *y += separator;
            *y += x.data<String>()[first + part];
          }
          ++y;
        }
        return absl::OkStatus();
      }};
}

absl::StatusOr<Kernel> PrepareSegmentJoin(const PrepareContext& p) {
  return Kernel{.run = [separator = p.attrs<ops::StringJoinAttrs>().separator](
                           const KernelContext& c) {
    const Int64s ids(c.input(1));
    const String* x = c.input(0).data<String>();
    Tensor& y = c.output();
    ClearStrings(y);
    if (y.size() == 0) return absl::OkStatus();
    const int64_t inner = y.size() / y.dim(0);
    Pacer pacer(c);
    for (const int64_t id : ids) {
      if (id < 0 || id >= y.dim(0)) {
        return Invalid("id ", id, " is not in [0, ", y.dim(0), ")");
      }
      String* row = y.mutable_data<String>() + id * inner;
      for (int64_t i = 0; i < inner; ++i) {
        pacer.Spend(StringNs(*x));
        absl::StrAppend(row + i, row[i].empty() ? "" : separator, *x++);
      }
    }
    return absl::OkStatus();
  }};
}

absl::StatusOr<std::shared_ptr<const RE2>> Compile(const Tensor& pattern) {
  const String& text = *pattern.data<String>();
  auto regex = std::make_shared<const RE2>(text, RE2::Quiet);
  if (regex->ok()) return regex;
  return Invalid("bad pattern ", Quoted(text), ": ", regex->error());
}

absl::StatusOr<Kernel> PrepareMatch(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const auto regex, Compile(*p.value(1)));
  return MapStrings<bool>([regex](const String& x, bool& y) {
    const ForkShield shield;  // RE2 locks the states that it caches.
    y = RE2::FullMatch(x, *regex);
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> PrepareReplace(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const auto regex, Compile(*p.value(1)));
  return MapStrings<String>([regex, rewrite = *p.value(2)->data<String>(),
                             all = p.attrs<ops::RegexReplaceAttrs>().all](
                                const String& x, String& y) {
    const ForkShield shield;
    y = x;
    if (all) {
      RE2::GlobalReplace(&y, *regex, rewrite);
    } else {
      RE2::Replace(&y, *regex, rewrite);
    }
    return absl::OkStatus();
  });
}

}  // namespace

void AddTextStringsKernels(KernelRegistry& registry) {
  registry.Add(ops::kStringCase, PrepareCase);
  registry.Add(ops::kStringStrip, PrepareStrip);
  registry.Add(ops::kStringLength, PrepareLength);
  registry.Add(ops::kSubstring, PrepareSubstring);
  registry.Add(ops::kStringJoin, PrepareJoin);
  registry.Add(ops::kStringReduce, PrepareReduce);
  registry.Add(ops::kStringSegmentJoin, PrepareSegmentJoin);
  registry.Add(ops::kRegexMatch, PrepareMatch);
  registry.Add(ops::kRegexReplace, PrepareReplace);
}

}  // namespace sluice
