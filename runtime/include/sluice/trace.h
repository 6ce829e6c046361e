#ifndef SLUICE_TRACE_H_
#define SLUICE_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// One execution of one node.
struct TraceEvent {
  std::string node;  // the user's name
  std::string op;    // Sluice's op, after lowering and fusion
  std::string loop;  // the innermost loop; empty outside loops
  int64_t iteration = 0;
  int thread = 0;
  int64_t start_ns = 0;  // on the steady clock
  int64_t duration_ns = 0;
  // The requests to a Service that shared this execution. It changes as they
  // join and leave.
  int runs = 1;
};

// Filled through RunOptions::trace, by one run at a time.
struct Trace {
  static constexpr size_t kMaxEvents = 1'000'000;

  std::vector<TraceEvent> events;
  // Events beyond kMaxEvents are only counted.
  int64_t dropped = 0;
};

}  // namespace sluice

#endif  // SLUICE_TRACE_H_
