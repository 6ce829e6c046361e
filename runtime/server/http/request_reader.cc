#include "runtime/server/http/request_reader.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace sluice::server {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr size_t kMaxHeadBytes = 32 << 10;
constexpr size_t kMaxPathBytes = 1 << 10;

absl::string_view View(Text text) { return {text.data(), text.size()}; }

// Without the query, the escapes or, as a proxy may send, the scheme and host.
std::string PathOf(absl::string_view target) {
  target = target.substr(0, target.find_first_of("?#"));
  if (const size_t scheme = target.find("://");
      scheme != target.npos && target[0] != '/') {
    target.remove_prefix(std::min(target.find('/', scheme + 3), target.size()));
  }
  std::string path;
  for (size_t i = 0; i < target.size(); ++i) {
    const absl::string_view hex = target.substr(i + 1, 2);
    if (target[i] == '%' && hex.size() == 2 &&
        std::ranges::all_of(hex, absl::ascii_isxdigit)) {
      path += absl::HexStringToBytes(hex);
      i += 2;
    } else {
      path += target[i];
    }
  }
  return path;
}

}  // namespace

class RequestReader::Parser final : public http::basic_parser<true> {
 public:
  Parser(size_t max_body_bytes, MemoryBudget* budget)
      : request{.body = Buffer(budget)}, max_body_bytes_(max_body_bytes) {
    header_limit(kMaxHeadBytes);
    body_limit(max_body_bytes);
    eager(true);
  }

  void Refuse(error_code error) {
    if (refusal) return;
    if (error == http::error::body_limit) {
      refusal = BodyTooLarge(max_body_bytes_);
    } else if (error == http::error::header_limit) {
      refusal = ErrorResponse(431, "the request's headers are too long");
    } else {
      refusal =
          ErrorResponse(400, has_head_ ? "the body is cut short or malformed"
                                       : "the request is malformed");
    }
  }

  HttpRequest request;
  std::optional<HttpResponse> refusal;
  bool is_expecting = false;

 private:
  void Stop(HttpResponse response, error_code& error) {
    refusal = std::move(response);
    error = http::error::bad_value;
  }

  void on_request_impl(http::verb, Text method, Text target, int version,
                       error_code& error) override {
    request.method = std::string{View(method).substr(0, 32)};
    request.path = PathOf(View(target));
    is_http_1_0_ = version < 11;
    if (request.path.size() > kMaxPathBytes) {
      Stop(ErrorResponse(414, "the path is too long"), error);
    }
  }

  void on_field_impl(http::field field, Text name, Text text,
                     error_code& error) override {
    if (has_head_) return;  // a trailer
    const auto is = [&](absl::string_view word) {
      return absl::EqualsIgnoreCase(View(text), word);
    };
    if (field == http::field::expect) {
      expects_ = is("100-continue") && !is_http_1_0_;
    } else if (field == http::field::transfer_encoding && !is("chunked")) {
      // Beast would read its body as the next request.
      error = http::error::bad_transfer_encoding;
    } else if (field == http::field::content_encoding && !is("identity")) {
      if (std::exchange(request.is_compressed, true) ||
          !(is("gzip") || is("deflate"))) {
        Stop(ErrorResponse(415, "Content-Encoding must be gzip or deflate"),
             error);
      }
    } else if (absl::EqualsIgnoreCase(View(name), kJsonLengthHeader)) {
      request.json_length = std::string{View(text)};
    }
  }

  void on_header_impl(error_code&) override {
    has_head_ = true;
    is_expecting = expects_;
  }

  size_t on_body_impl(Text piece, error_code& error) override {
    request.body.Append(View(piece));
    if (!request.body.status().ok()) {
      Stop(ErrorResponse(request.body.status()), error);
    }
    return piece.size();
  }

  size_t on_chunk_body_impl(uint64_t, Text piece, error_code& error) override {
    return on_body_impl(piece, error);
  }

  void on_response_impl(int, Text, int, error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&,
                         error_code&) override {}
  void on_chunk_header_impl(uint64_t, Text, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  const size_t max_body_bytes_;
  bool is_http_1_0_ = false;
  bool has_head_ = false;
  bool expects_ = false;
};

RequestReader::RequestReader(size_t max_body_bytes, MemoryBudget* budget)
    : parser_(std::make_unique<Parser>(max_body_bytes, budget)) {}

RequestReader::~RequestReader() = default;

size_t RequestReader::Take(absl::string_view bytes) {
  // Some clients end a body with a line break that they do not count.
  size_t taken = parser_->got_some()
                     ? 0
                     : std::min(bytes.find_first_not_of("\r\n"), bytes.size());
  error_code error;
  while (!error && taken < bytes.size() && !parser_->is_done()) {
    taken += parser_->put(
        boost::asio::buffer(bytes.data() + taken, bytes.size() - taken), error);
  }
  if (error == http::error::need_more) {
    // Beast bounds neither a chunk's extensions nor the trailers.
    if (bytes.size() - taken <= kMaxHeadBytes) return taken;
    error = http::error::header_limit;
  }
  if (error) parser_->Refuse(error);
  return taken;
}

bool RequestReader::TakeExpectation() {
  return std::exchange(parser_->is_expecting, false);
}

bool RequestReader::is_complete() const { return parser_->is_done(); }

HttpRequest& RequestReader::request() { return parser_->request; }

Manners RequestReader::manners() const {
  return {.keeps_alive = is_complete() && parser_->keep_alive(),
          .wants_no_body = parser_->request.method == "HEAD"};
}

std::optional<HttpResponse>& RequestReader::refusal() {
  return parser_->refusal;
}

void RequestReader::CutShort() {
  parser_->Refuse(http::error::partial_message);
}

}  // namespace sluice::server
