#ifndef RUNTIME_SERVER_HTTP_REQUEST_READER_H_
#define RUNTIME_SERVER_HTTP_REQUEST_READER_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/strings/string_view.h"
#include "runtime/server/http/message.h"
#include "scheduler/run/memory_budget.h"

namespace sluice::server {

// What the answer to a request must know of it.
struct Manners {
  bool keeps_alive = false;
  bool wants_no_body = false;
};

// Makes one request out of a connection's bytes, in whatever pieces they come.
class RequestReader {
 public:
  RequestReader(size_t max_body_bytes, MemoryBudget* budget);
  ~RequestReader();

  // Returns how many bytes it took. The rest must come again, with what follows
  // them. Not to be called once the request is complete or refused.
  size_t Take(absl::string_view bytes);

  // True once, when the client waits for "100 Continue".
  bool TakeExpectation();

  bool is_complete() const;
  HttpRequest& request();
  Manners manners() const;

  // After a refusal it is unknown where the next request would begin.
  std::optional<HttpResponse>& refusal();
  // Refuses the request, since no more of it will come.
  void CutShort();

 private:
  class Parser;

  std::unique_ptr<Parser> parser_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_REQUEST_READER_H_
