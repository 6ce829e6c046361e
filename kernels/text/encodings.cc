// Kernels that turn numbers and bytes into strings, and back.

#include <algorithm>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/charconv.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "graph/ops/text/text.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/hashes.h"
#include "kernels/text/support.h"
#include "kernels/text/utf8.h"

namespace sluice {
namespace {

using String = std::string;

constexpr int64_t kFormatNs = 200;

bool IsPrintable(DType dtype) {
  return (IsPlain(dtype) && !IsComplex(dtype)) || dtype == DType::kString;
}

// Appends element i by a printf format that lacks its last letter.
void AppendElement(const Tensor& x, int64_t i, const String& format,
                   char float_letter, String& text) {
  const auto append = [&](char letter, const auto& value) {
    const String whole = format + letter;
    // The formats are ours, and valid.
    static_cast<void>(absl::FormatUntyped(&text, absl::UntypedFormatSpec(whole),
                                          {absl::FormatArg(value)}));
  };
  if (x.dtype() == DType::kString) {
    append('s', x.data<String>()[i]);
  } else if (IsFloat(x.dtype())) {
    append(float_letter, DoubleAt(x, i));
  } else if (x.dtype() == DType::kUint64) {
    append('u', x.data<uint64_t>()[i]);
  } else {
    append(IsSignedInteger(x.dtype()) ? 'd' : 'u', IntAt(x, i));
  }
}

absl::StatusOr<Kernel> PrepareFormatNumber(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::FormatNumberAttrs>();
  const DType dtype = p.input(0).dtype;
  if (!IsPrintable(dtype)) return p.UnsupportedDType(dtype);
  String format = "%" + attrs.flag;
  const int64_t width = attrs.width;
  const int64_t precision = attrs.precision;
  if (width > 0) absl::StrAppend(&format, width);
  if (precision >= 0) absl::StrAppend(&format, ".", precision);
  const String& notation = attrs.notation;
  const char letter = notation == "e" || notation == "g" ? notation[0] : 'f';
  return Kernel{.run = [format, letter](const KernelContext& c) {
    const Tensor& x = c.input(0);
    Pacer pacer(c);
    for (int64_t i = 0; i < x.size(); ++i) {
      pacer.Spend(kFormatNs);
      String& text = c.output().mutable_data<String>()[i];
      text.clear();
      if (x.dtype() == DType::kBool) {
        text = x.data<bool>()[i] ? "true" : "false";
      } else {
        AppendElement(x, i, format, letter, text);
      }
    }
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareParseNumber(const PrepareContext& p) {
  constexpr TypeList<int32_t, int64_t, uint32_t, uint64_t> kIntegers;
  absl::StatusOr<Kernel> kernel = p.UnsupportedDType(p.output().dtype);
  Dispatch(kFloatTypes + kIntegers, p.output().dtype, [&]<typename T>() {
    kernel = MapStrings<T>([](const String& x, T& y) {
      bool parsed;
      if constexpr (std::is_same_v<T, float>) {
        parsed = absl::SimpleAtof(x, &y);
      } else if constexpr (std::is_same_v<T, double>) {
        parsed = absl::SimpleAtod(x, &y);
      } else {
        parsed = absl::SimpleAtoi(x, &y);
      }
      return parsed ? absl::OkStatus()
                    : Invalid("cannot read ", Quoted(x), " as ",
                              NameOf(kDTypeOf<T>));
    });
  });
  return kernel;
}

// With few digits if those read back as `x`, and else with enough for any T.
template <typename T>
String RoundTripText(T x) {
  using Limits = std::numeric_limits<T>;
  String text = absl::StrFormat("%.*g", Limits::digits10, x);
  T back = 0;
  absl::from_chars(text.data(), text.data() + text.size(), back);
  return back == x ? text : absl::StrFormat("%.*g", Limits::max_digits10, x);
}

void PrintElement(const Tensor& x, int64_t i, String& text) {
  if (x.dtype() == DType::kString) {
    absl::StrAppend(&text, "\"", absl::Utf8SafeCEscape(x.data<String>()[i]),
                    "\"");
  } else if (x.dtype() == DType::kFloat64) {
    text += RoundTripText(x.data<double>()[i]);
  } else if (IsFloat(x.dtype())) {
    text += RoundTripText(static_cast<float>(DoubleAt(x, i)));
  } else {
    AppendElement(x, i, "%", 'g', text);
  }
}

// Prints the part of `x` from `axis` on that is number `index` of its kind.
void PrintTensor(const Tensor& x, int axis, int64_t index, int64_t edge_items,
                 String& text, Pacer& pacer) {
  if (axis == x.rank()) {
    pacer.Spend(kFormatNs);
    PrintElement(x, index, text);
    return;
  }
  const int64_t count = x.dim(axis);
  const String gap = axis + 1 == x.rank() ? " "
                                          : String(x.rank() - axis - 1, '\n') +
                                                String(axis + 1, ' ');
  text += '[';
  for (int64_t i = 0; i < count; ++i) {
    if (i == edge_items && count - i > edge_items) {
      absl::StrAppend(&text, gap, "...");
      i = count - edge_items - 1;
    } else {
      if (i > 0) text += gap;
      PrintTensor(x, axis + 1, index * count + i, edge_items, text, pacer);
    }
  }
  text += ']';
}

// With no item to show, the forms are TensorFlow's, odd as they are.
void PrintSummary(const Tensor& x, int64_t edge_items, String& text,
                  Pacer& pacer) {
  if (x.size() > 0 && edge_items != 0) {
    PrintTensor(x, 0, 0, edge_items, text, pacer);
  } else if (x.dtype() == DType::kBool) {
    return;
  } else if (x.rank() == 0) {
    text += "...";
  } else {
    PrintTensor(x, 0, 0, 0, text, pacer);
  }
}

absl::StatusOr<Kernel> PrepareFormatTensors(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::FormatTensorsAttrs>();
  for (int i = 0; i < p.num_inputs(); ++i) {
    const DType dtype = p.input(i).dtype;
    if (!IsPrintable(dtype)) return p.UnsupportedDType(dtype);
  }
  return Kernel{.run = [pieces = attrs.pieces,
                        edge_items = attrs.edge_items](const KernelContext& c) {
    String& text = *c.output().mutable_data<String>();
    text = pieces[0];
    Pacer pacer(c);
    for (int i = 0; i < c.num_inputs(); ++i) {
      PrintSummary(c.input(i), edge_items, text, pacer);
      text += pieces[i + 1];
    }
    return absl::OkStatus();
  }};
}

absl::StatusOr<Kernel> PrepareEncodeBase64(const PrepareContext& p) {
  return MapStrings<String>([pad = p.attrs<ops::EncodeBase64Attrs>().pad](
                                const String& x, String& y) {
    y = absl::WebSafeBase64Escape(x);
    if (pad) y.append(-y.size() % 4, '=');
    return absl::OkStatus();
  });
}

absl::StatusOr<Kernel> PrepareDecodeBase64(const PrepareContext&) {
  return MapStrings<String>([](const String& x, String& y) {
    return absl::WebSafeBase64Unescape(x, &y)
               ? absl::OkStatus()
               : Invalid(Quoted(x), " is not URL-safe Base64");
  });
}

absl::Status DecodeBytes(const KernelContext& c, DType dtype, bool big_endian) {
  const absl::Span<const String> x = c.input(0).values<String>();
  const size_t length = x.empty() ? 0 : x[0].size();
  const size_t size = DTypeSize(dtype);
  if (length % size != 0) {
    return Invalid(length, " bytes are no whole number of ", NameOf(dtype));
  }
  Shape shape = c.input(0).shape();
  shape.push_back(length / size);
  RETURN_IF_ERROR(c.AllocateOutput(0, dtype, shape));
  char* const begin = c.output().mutable_data<char>();
  char* end = begin;
  for (const String& bytes : x) {
    if (bytes.size() != length) return Invalid("the strings differ in length");
    end = std::ranges::copy(bytes, end).out;
  }
  const size_t word = IsComplex(dtype) ? size / 2 : size;
  for (char* at = begin; big_endian && at < end; at += word) {
    std::reverse(at, at + word);
  }
  for (char* at = begin; dtype == DType::kBool && at < end; ++at) {
    *at = *at != 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareDecodeBytes(const PrepareContext& p) {
  return Kernel{
      .run = [dtype = p.output().dtype,
              big_endian = p.attrs<ops::DecodeBytesAttrs>().big_endian](
                 const KernelContext& c) {
        return DecodeBytes(c, dtype, big_endian);
      }};
}

absl::StatusOr<Kernel> PrepareBucket(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::StringBucketAttrs>();
  using enum ops::StringHash;

  return MapStrings<int64_t>(
      [kind = attrs.hash, key = attrs.key, buckets = attrs.buckets](
          const std::string& x, int64_t& y) {
        const uint64_t hash = kind == kSipHash  ? SipHash(key[0], key[1], x)
                              : kind == kMurmur ? Murmur(x)
                                                : Fingerprint(x);
        y = static_cast<int64_t>(hash % buckets);
        return absl::OkStatus();
      });
}

bool IsScalarValue(int64_t code) {
  return code >= 0 && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
}

struct UnicodeRepair {
  static absl::StatusOr<UnicodeRepair> From(ops::BadUnicode errors,
                                            int64_t replacement) {
    if (!IsScalarValue(replacement)) {
      return Invalid("the replacement ", replacement, " is not a character");
    }
    return UnicodeRepair{errors, static_cast<int32_t>(replacement)};
  }

  ops::BadUnicode errors;
  int32_t replacement;
};

absl::StatusOr<Kernel> PrepareDecodeUtf8(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::DecodeUtf8Attrs>();
  ASSIGN_OR_RETURN(const auto repair,
                   UnicodeRepair::From(attrs.errors, attrs.replacement));
  const int32_t lowest = attrs.replace_controls ? 0x20 : 0;
  return Kernel{.run = [repair, lowest](const KernelContext& c) {
    std::vector<int64_t> splits = {0};
    std::vector<int64_t> codes;
    std::vector<int64_t> offsets;
    Pacer pacer(c);
    for (const String& text : c.input(0).values<String>()) {
      for (absl::string_view rest = text; !rest.empty();) {
        pacer.Spend(10);
        const int64_t offset = rest.data() - text.data();
        const int32_t code = TakeCodePoint(rest);
        if (code < 0 && repair.errors == ops::BadUnicode::kFail) {
          return Invalid(Quoted(text), " is not UTF-8");
        }
        if (code < lowest && repair.errors == ops::BadUnicode::kIgnore)
          continue;
        codes.push_back(code < lowest ? repair.replacement : code);
        offsets.push_back(offset);
      }
      splits.push_back(std::ssize(codes));
    }
    RETURN_IF_ERROR(SetIntegers(c, 0, c.output(0).dtype(), splits));
    RETURN_IF_ERROR(SetIntegers(c, 1, DType::kInt32, codes));
    return SetIntegers(c, 2, DType::kInt64, offsets);
  }};
}

absl::StatusOr<Kernel> PrepareEncodeUtf8(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::EncodeUtf8Attrs>();
  ASSIGN_OR_RETURN(const auto repair,
                   UnicodeRepair::From(attrs.errors, attrs.replacement));
  return Kernel{.run = [repair](const KernelContext& c) {
    const Int64s splits(c.input(1));
    RETURN_IF_ERROR(CheckSplits(splits, c.input(0).size()));
    Pacer pacer(c);
    for (int64_t row = 0; row < c.output().size(); ++row) {
      String& text = c.output().mutable_data<String>()[row];
      text.clear();
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
        pacer.Spend(10);
        const int32_t code = c.input(0).data<int32_t>()[i];
        if (IsScalarValue(code)) {
          AppendCodePoint(code, text);
        } else if (repair.errors == ops::BadUnicode::kFail) {
          return Invalid(code, " is not a character");
        } else if (repair.errors == ops::BadUnicode::kReplace) {
          AppendCodePoint(repair.replacement, text);
        }
      }
    }
    return absl::OkStatus();
  }};
}

}  // namespace

void AddTextEncodingsKernels(KernelRegistry& registry) {
  registry.Add(ops::kFormatNumber, PrepareFormatNumber);
  registry.Add(ops::kParseNumber, PrepareParseNumber);
  registry.Add(ops::kFormatTensors, PrepareFormatTensors);
  registry.Add(ops::kEncodeBase64, PrepareEncodeBase64);
  registry.Add(ops::kDecodeBase64, PrepareDecodeBase64);
  registry.Add(ops::kDecodeBytes, PrepareDecodeBytes);
  registry.Add(ops::kStringBucket, PrepareBucket);
  registry.Add(ops::kDecodeUtf8, PrepareDecodeUtf8);
  registry.Add(ops::kEncodeUtf8, PrepareEncodeUtf8);
}

}  // namespace sluice
