#include "runtime/cli/text.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "graph/tensor/dtype_dispatch.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/json_text.h"

namespace sluice::cli {
namespace {

constexpr int64_t kMaxPrintedInFull = 1000;
constexpr int64_t kEdgeItems = 3;

template <typename T>
std::string FormatComplex(const T* parts) {
  const std::string imaginary = ShortestText(parts[1]);
  return absl::StrCat(ShortestText(parts[0]), imaginary[0] == '-' ? "" : "+",
                      imaginary, "j");
}

std::string FormatElement(const Tensor& tensor, int64_t i) {
  switch (tensor.dtype()) {
    case DType::kBool:
      return tensor.data<bool>()[i] ? "true" : "false";
    case DType::kFloat16:
    case DType::kBFloat16:
      return absl::StrFormat("%.5g", DoubleAt(tensor, i));
    case DType::kComplex64:
      return FormatComplex(tensor.data<float>() + 2 * i);
    case DType::kComplex128:
      return FormatComplex(tensor.data<double>() + 2 * i);
    case DType::kString:
      return '"' + absl::Utf8SafeCHexEscape(tensor.data<std::string>()[i]) +
             '"';
    default:
      std::string text = "?";
      Dispatch(kRealTypes, tensor.dtype(),
               [&]<typename T>() { text = ShortestText(tensor.data<T>()[i]); });
      return text;
  }
}

// Appends slice number `slice` of those that span the axes from `axis` on.
void AppendSlice(const Tensor& tensor, int axis, int64_t slice,
                 std::string& text) {
  if (axis == tensor.rank()) {
    text += FormatElement(tensor, slice);
    return;
  }
  const int64_t length = tensor.dim(axis);
  const bool elide =
      tensor.size() > kMaxPrintedInFull && length > 2 * kEdgeItems;
  const std::string separator =
      axis + 1 == tensor.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  text += '[';
  for (int64_t i = 0; i < length; ++i) {
    if (i > 0) text += separator;
    if (elide && i == kEdgeItems) {
      absl::StrAppend(&text, "...", separator);
      i = length - kEdgeItems;
    }
    AppendSlice(tensor, axis + 1, slice * length + i, text);
  }
  text += ']';
}

}  // namespace

std::string FormatElements(const Tensor& tensor) {
  if (tensor.size() == 0) return "[]";
  std::string text;
  AppendSlice(tensor, 0, 0, text);
  return text;
}

std::string DeclaredType(const TensorSpec& spec) {
  if (!spec.shape) return absl::StrCat(NameOf(spec.dtype), "[...]");
  std::vector<std::string> dims = spec.dim_names;
  dims.resize(spec.shape->size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t size = (*spec.shape)[axis];
    if (dims[axis].empty()) dims[axis] = size < 0 ? "?" : absl::StrCat(size);
  }
  return absl::StrCat(NameOf(spec.dtype), "[",
                      Printable(absl::StrJoin(dims, ",")), "]");
}

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double size = bytes / 1024.0;
  const char* prefix = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++prefix;
  return absl::StrFormat("%.1f %ciB", size, *prefix);
}

std::string Printable(absl::string_view text) {
  const std::string json = JsonString(text);
  return absl::StrReplaceAll(json.substr(1, json.size() - 2),
                             {{R"(\\)", R"(\)"}, {R"(\")", R"(")"}});
}

std::string XmlText(absl::string_view text) {
  // XML has no way to write U+FFFE and U+FFFF.
  return absl::StrReplaceAll(Printable(text), {{"&", "&amp;"},
                                               {"<", "&lt;"},
                                               {">", "&gt;"},
                                               {"\"", "&quot;"},
                                               {"\uFFFE", "\uFFFD"},
                                               {"\uFFFF", "\uFFFD"}});
}

}  // namespace sluice::cli
