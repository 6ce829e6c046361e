#include "runtime/cli/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <locale>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kMagic = "\x93NUMPY";

// Strings of no width take no room in the file, so its size does not bound
// their number.
constexpr int64_t kMaxWidthlessStrings = 1 << 20;

constexpr struct {
  const char* code;
  DType dtype;
} kNumberTypes[] = {
    {"b1", DType::kBool},      {"i1", DType::kInt8},
    {"i2", DType::kInt16},     {"i4", DType::kInt32},
    {"i8", DType::kInt64},     {"u1", DType::kUint8},
    {"u2", DType::kUint16},    {"u4", DType::kUint32},
    {"u8", DType::kUint64},    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},   {"f8", DType::kFloat64},
    {"c8", DType::kComplex64}, {"c16", DType::kComplex128},
    {"V2", DType::kBFloat16},  // as NumPy saves that of ml_dtypes
};

struct ElementType {
  DType dtype = DType::kUnknown;
  size_t bytes = 0;
  bool unicode = false;
  // The size of the words whose bytes are to be reversed; 1 if none are.
  size_t swapped_word = 1;
};

struct Header {
  ElementType element;
  bool fortran_order = false;
  Shape shape;
};

absl::StatusOr<ElementType> ParseElementType(absl::string_view descr) {
  absl::string_view code = descr;
  const bool big_endian = absl::StartsWith(code, ">");
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);

  for (const auto& type : kNumberTypes) {
    if (code != type.code) continue;
    const size_t bytes = DTypeSize(type.dtype);
    const size_t word = IsComplex(type.dtype) ? bytes / 2 : bytes;
    return ElementType{type.dtype, bytes, false, big_endian ? word : 1};
  }
  uint32_t width;
  if (code.find_first_of("SU") == 0 &&
      absl::SimpleAtoi(code.substr(1), &width)) {
    const size_t word = code[0] == 'U' ? sizeof(char32_t) : 1;
    return ElementType{DType::kString, width * word, code[0] == 'U',
                       big_endian ? word : 1};
  }
  if (absl::StartsWith(code, "O")) {
    return Invalid(
        "it holds pickled Python objects; save numbers, or strings with "
        "astype('S') or astype('U')");
  }
  return Invalid("dtype '", absl::CHexEscape(descr.substr(0, 20)),
                 "' is not supported");
}

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape':
// (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(absl::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    std::optional<ElementType> element;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    if (!Take("{")) return Malformed();
    while (!Take("}")) {
      ASSIGN_OR_RETURN(const absl::string_view key, TakeString());
      if (!Take(":")) return Malformed();
      if (key == "descr") {
        if (Take("[")) return Invalid("structured dtypes are not supported");
        ASSIGN_OR_RETURN(const absl::string_view descr, TakeString());
        ASSIGN_OR_RETURN(element, ParseElementType(descr));
      } else if (key == "fortran_order") {
        fortran_order = Take("True");
        if (!*fortran_order && !Take("False")) return Malformed();
      } else if (key == "shape") {
        ASSIGN_OR_RETURN(shape, TakeShape());
      } else {
        return Malformed();
      }
      if (!Take(",") && !Sees("}")) return Malformed();
    }
    if (!element || !fortran_order || !shape) {
      return Invalid("the header lacks descr, fortran_order or shape");
    }
    return Header{*element, *fortran_order, *shape};
  }

 private:
  absl::Status Malformed() const {
    return Invalid("the header is malformed at \"",
                   absl::CHexEscape(rest_.substr(0, 20)), "\"");
  }

  bool Sees(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::StartsWith(rest_, token);
  }

  bool Take(absl::string_view token) {
    return Sees(token) && absl::ConsumePrefix(&rest_, token);
  }

  absl::StatusOr<absl::string_view> TakeString() {
    if (!Sees("'") && !Sees("\"")) return Malformed();
    const size_t end = rest_.find(rest_[0], 1);
    if (end == rest_.npos) return Malformed();
    const absl::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::StatusOr<Shape> TakeShape() {
    Shape shape;
    if (!Take("(")) return Malformed();
    while (!Take(")")) {
      if (shape.size() == kMaxRank) {
        return Invalid("the rank is above the limit of ", kMaxRank);
      }
      const absl::string_view digits =
          rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!absl::SimpleAtoi(digits, &shape.emplace_back())) return Malformed();
      rest_.remove_prefix(digits.size());
      Take("L");  // Python 2's long
      if (!Take(",") && !Sees(")")) return Malformed();
    }
    return shape;
  }

  absl::string_view rest_;
};

// Removes everything up to the elements from `file`.
absl::StatusOr<Header> TakeHeader(absl::string_view& file) {
  if (absl::StartsWith(file, "PK")) {
    return Invalid("it is an .npz archive; save each array with numpy.save");
  }
  if (!absl::ConsumePrefix(&file, kMagic)) return Invalid("not an .npy file");
  const absl::Status truncated = Invalid("the file ends inside its header");
  if (file.empty()) return truncated;
  const int version = static_cast<uint8_t>(file[0]);
  if (version < 1 || version > 3) {
    return Invalid(".npy format ", version, " is not supported");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  if (file.size() < 2 + length_bytes) return truncated;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + 2, length_bytes);
  file.remove_prefix(2 + length_bytes);
  if (file.size() < length) return truncated;
  HeaderParser parser(file.substr(0, length));
  file.remove_prefix(length);
  return parser.Parse();
}

// Copies the elements to `to` in row-major order and native byte order.
void CopyNormalized(const Header& header, absl::string_view from, char* to) {
  if (from.empty()) return;
  if (header.fortran_order) {
    // Walks the file in its own order, in which the first axis runs fastest.
    const Shape& shape = header.shape;
    const size_t element = header.element.bytes;
    Shape strides(shape.size(), element), index(shape.size(), 0);
    for (int axis = static_cast<int>(shape.size()) - 1; axis > 0; --axis) {
      strides[axis - 1] = strides[axis] * shape[axis];
    }
    int64_t target = 0;
    for (size_t source = 0; source < from.size(); source += element) {
      std::memcpy(to + target, from.data() + source, element);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        target += strides[axis];
        if (++index[axis] < shape[axis]) break;
        target -= strides[axis] * shape[axis];
        index[axis] = 0;
      }
    }
  } else {
    std::memcpy(to, from.data(), from.size());
  }
  if (const size_t word = header.element.swapped_word; word > 1) {
    for (char* at = to; at < to + from.size(); at += word) {
      std::reverse(at, at + word);
    }
  }
}

absl::StatusOr<std::string> Utf32ToUtf8(absl::string_view bytes) {
  std::u32string wide(bytes.size() / sizeof(char32_t), 0);
  std::memcpy(wide.data(), bytes.data(), bytes.size());
  std::string text(bytes.size(), '\0');
  using Codec = std::codecvt<char32_t, char, std::mbstate_t>;
  std::mbstate_t state{};
  const char32_t* read;
  char* written;
  if (std::use_facet<Codec>(std::locale::classic())
          .out(state, wide.data(), wide.data() + wide.size(), read, text.data(),
               text.data() + text.size(), written) != Codec::ok) {
    return Invalid("a string of dtype U is not Unicode");
  }
  text.resize(written - text.data());
  return text;
}

absl::Status ReadStrings(const Header& header, absl::string_view data,
                         Tensor& tensor) {
  std::string cells(data.size(), '\0');
  CopyNormalized(header, data, cells.data());
  const size_t width = header.element.bytes;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    std::string& text = tensor.mutable_data<std::string>()[i];
    text = cells.substr(i * width, width);
    if (header.element.unicode) {
      ASSIGN_OR_RETURN(text, Utf32ToUtf8(text));
    }
    text.resize(text.find_last_not_of('\0') + 1);
  }
  return absl::OkStatus();
}

std::string SerializeHeader(absl::string_view descr, const Shape& shape) {
  std::string text = absl::StrCat(
      "{'descr': '", descr, "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(shape, ", "), shape.size() == 1 ? "," : "", "), }");
  // The elements start at a multiple of 64. The rank limit keeps the length
  // within format 1's two bytes.
  const size_t prefix = kMagic.size() + 4;
  text.append(63 - (prefix + text.size()) % 64, ' ').push_back('\n');
  const char fields[] = {1, 0, static_cast<char>(text.size()),
                         static_cast<char>(text.size() >> 8)};
  return absl::StrCat(kMagic, absl::string_view(fields, 4), text);
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(absl::string_view file) {
  ASSIGN_OR_RETURN(const Header header, TakeHeader(file));
  const ElementType& element = header.element;
  RETURN_IF_ERROR(CheckedBytes(element.dtype, header.shape).status());
  const int64_t count = NumElements(header.shape);
  if (count > (element.bytes == 0 ? kMaxWidthlessStrings
                                  : file.size() / element.bytes)) {
    return Invalid("the header announces ", NameOf(element.dtype),
                   ShapeString(header.shape), " but only ", file.size(),
                   " bytes follow it");
  }
  const absl::string_view data = file.substr(0, count * element.bytes);

  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(element.dtype, header.shape));
  if (element.dtype == DType::kString) {
    RETURN_IF_ERROR(ReadStrings(header, data, tensor));
    return tensor;
  }
  char* const bytes = tensor.mutable_data<char>();
  CopyNormalized(header, data, bytes);
  if (element.dtype == DType::kBool) {
    for (int64_t i = 0; i < count; ++i) bytes[i] = bytes[i] != 0;
  }
  return tensor;
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor) {
  for (const auto& type : kNumberTypes) {
    if (type.dtype != tensor.dtype()) continue;
    const char* order = DTypeSize(type.dtype) == 1 ? "|" : "<";
    return absl::StrCat(
        SerializeHeader(absl::StrCat(order, type.code), tensor.shape()),
        absl::string_view(tensor.data<char>(), tensor.bytes()));
  }
  if (tensor.dtype() != DType::kString) {
    return Invalid("an .npy file cannot hold ", tensor.TypeString());
  }
  size_t width = 1;
  for (const std::string& text : tensor.values<std::string>()) {
    width = std::max(width, text.size());
  }
  std::string file = SerializeHeader(absl::StrCat("|S", width), tensor.shape());
  for (const std::string& text : tensor.values<std::string>()) {
    file.append(text).append(width - text.size(), '\0');
  }
  return file;
}

}  // namespace sluice
