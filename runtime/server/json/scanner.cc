#include "runtime/server/json/scanner.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <cstdint>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "runtime/server/buffer.h"

namespace sluice::server {
namespace {

absl::Status NotJson(size_t offset, absl::string_view reason) {
  return Invalid("the body is not JSON: at byte ", offset, ": ", reason);
}

// Both RapidJSON's stream and its handler. In situ, the reader puts a decoded
// string back into its stream, which here is a buffer that has a budget.
class Scanner : public rapidjson::BaseReaderHandler<> {
 public:
  Scanner(absl::string_view text, MemoryBudget* budget,
          absl::FunctionRef<absl::Status(const JsonToken&)> visit)
      : text_(text), decoded_(budget), visit_(visit) {}

  absl::StatusOr<absl::string_view> Run() {
    constexpr unsigned kFlags =
        rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag |
        rapidjson::kParseNanAndInfFlag | rapidjson::kParseStopWhenDoneFlag |
        rapidjson::kParseValidateEncodingFlag;
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<kFlags>(*this, *this);
    RETURN_IF_ERROR(status_);
    if (result.IsError()) {
      return NotJson(result.Offset(),
                     rapidjson::GetParseError_En(result.Code()));
    }
    return text_.substr(at_);
  }

  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  char Take() { return at_ < text_.size() ? text_[at_++] : '\0'; }
  size_t Tell() const { return at_; }
  char* PutBegin() {
    decoded_.Rewind();
    quote_ = at_ - 1;
    return nullptr;
  }
  void Put(char byte) { decoded_.Push(byte); }
  static size_t PutEnd(char* begin) { return 1; }

  bool Null() { return Emit(JsonKind::kNull, 4); }
  bool Bool(bool value) { return Emit(JsonKind::kBoolean, value ? 4 : 5); }
  bool RawNumber(const char*, size_t length, bool) {
    // The reader also lets "NInf" and "NaN.5" through.
    const absl::string_view number = text_.substr(at_ - length, length);
    if (!absl::ascii_isdigit(absl::StripPrefix(number, "-")[0]) &&
        !NonFiniteNamed(number)) {
      return Keep(NotJson(at_ - length, "Invalid value."));
    }
    return Emit(JsonKind::kNumber, length);
  }
  bool String(const char*, size_t, bool) { return EmitText(JsonKind::kString); }
  bool Key(const char*, size_t, bool) { return EmitText(JsonKind::kKey); }
  bool StartArray() { return Open(JsonKind::kArray); }
  bool StartObject() { return Open(JsonKind::kObject); }
  bool EndArray(size_t) { return Close(JsonKind::kArrayEnd); }
  bool EndObject(size_t) { return Close(JsonKind::kObjectEnd); }

 private:
  bool Keep(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }

  bool Emit(JsonKind kind, size_t length, absl::string_view decoded = {}) {
    return Keep(visit_({kind, {text_.data() + at_ - length, length}, decoded}));
  }

  bool EmitText(JsonKind kind) {
    if (!Keep(decoded_.status())) return false;
    absl::string_view decoded = decoded_.view();
    decoded.remove_suffix(1);  // the reader's NUL
    // The reader encodes the second half of a surrogate pair without a first.
    for (size_t i = decoded.find('\xED'); i != decoded.npos;
         i = decoded.find('\xED', i + 1)) {
      if (static_cast<uint8_t>(decoded[i + 1]) >= 0xA0) {
        return Keep(NotJson(quote_, "Half a surrogate pair in a string."));
      }
    }
    return Emit(kind, at_ - quote_, decoded);
  }

  bool Open(JsonKind kind) {
    if (++depth_ <= kMaxJsonDepth) return Emit(kind, 1);
    return Keep(Invalid("the JSON is nested deeper than ", kMaxJsonDepth));
  }

  bool Close(JsonKind kind) {
    --depth_;
    return Emit(kind, 1);
  }

  const absl::string_view text_;
  size_t at_ = 0;
  size_t quote_ = 0;  // where the latest string began
  int depth_ = 0;
  Buffer decoded_;
  const absl::FunctionRef<absl::Status(const JsonToken&)> visit_;
  absl::Status status_;
};

}  // namespace

std::optional<double> NonFiniteNamed(absl::string_view word) {
  using Limits = std::numeric_limits<double>;
  const bool is_negative = absl::ConsumePrefix(&word, "-");
  if (word == "NaN") return Limits::quiet_NaN();
  if (word != "Inf" && word != "Infinity") return std::nullopt;
  return is_negative ? -Limits::infinity() : Limits::infinity();
}

absl::StatusOr<absl::string_view> ScanJson(
    absl::string_view text, MemoryBudget* budget,
    absl::FunctionRef<absl::Status(const JsonToken&)> visit) {
  return Scanner(text, budget, visit).Run();
}

}  // namespace sluice::server
