#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/cli/drawings.h"
#include "runtime/server/json_text.h"

namespace sluice::cli {
namespace {

using Events = std::vector<const TraceEvent*>;

// From the start of `first` to the end of `last`, in microseconds.
void AppendSpan(absl::string_view name, const char* category,
                const TraceEvent& first, const TraceEvent& last,
                int64_t epoch_ns, absl::string_view args, std::string& json) {
  absl::StrAppendFormat(
      &json,
      ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"ts\":%.3f,\"dur\":%.3f,"
      "\"cat\":\"%s\",\"name\":%s,\"args\":{%s}}",
      first.thread, (first.start_ns - epoch_ns) / 1e3,
      (last.start_ns + last.duration_ns - first.start_ns) / 1e3, category,
      JsonString(name), args);
}

void AppendThread(const Events& events, int64_t epoch_ns, std::string& json) {
  absl::StrAppendFormat(&json,
                        ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%1$d,\"name\":"
                        "\"thread_name\",\"args\":{\"name\":\"thread %1$d\"}}",
                        events[0]->thread);
  for (auto at = events.begin(); at != events.end();) {
    const TraceEvent& first = **at;
    const auto end = std::find_if(at, events.end(), [&](const TraceEvent* e) {
      return e->loop != first.loop || e->iteration != first.iteration;
    });
    std::string place;
    if (!first.loop.empty()) {
      place = absl::StrCat(",\"frame\":", JsonString(first.loop),
                           ",\"iteration\":", first.iteration);
      AppendSpan(absl::StrCat(first.loop, " #", first.iteration), "iteration",
                 first, *end[-1], epoch_ns, place.substr(1), json);
    }
    for (; at != end; ++at) {
      const TraceEvent& event = **at;
      AppendSpan(event.op, "node", event, event, epoch_ns,
                 absl::StrCat("\"node\":", JsonString(event.node), place),
                 json);
    }
  }
}

}  // namespace

std::string ChromeTrace(const Trace& trace) {
  std::map<int, Events> threads;
  int64_t epoch_ns = std::numeric_limits<int64_t>::max();
  for (const TraceEvent& event : trace.events) {
    threads[event.thread].push_back(&event);
    epoch_ns = std::min(epoch_ns, event.start_ns);
  }
  std::string json = absl::StrCat(
      R"({"displayTimeUnit":"ns","otherData":{"dropped_events":)",
      trace.dropped, "},\"traceEvents\":[\n",
      R"({"ph":"M","pid":1,"name":"process_name","args":{"name":"sluice"}})");
  for (auto& [thread, events] : threads) {
    std::ranges::stable_sort(events, {}, &TraceEvent::start_ns);
    AppendThread(events, epoch_ns, json);
  }
  return json + "\n]}\n";
}

}  // namespace sluice::cli
