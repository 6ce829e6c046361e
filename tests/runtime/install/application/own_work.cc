// What the application does with its own libraries, before and after `main`.

#include <absl/status/statusor.h>
#include <google/protobuf/struct.pb.h>
#include <re2/re2.h>
#include <tbb/parallel_for.h>

#include <atomic>
#include <cstdio>
#include <string>

namespace {

void Work() {
  google::protobuf::Value written, read;
  written.set_string_value("up to 100");
  if (!read.ParseFromString(written.SerializeAsString())) return;

  int last = 0;
  RE2::PartialMatch(read.DebugString(), R"(to (\d+))", &last);

  std::atomic<int> sum = 0;
  tbb::parallel_for(0, last + 1, [&](int i) { sum += i; });

  const absl::StatusOr<int> result = absl::NotFoundError(std::to_string(sum));
  std::printf("application: %s\n", result.status().ToString().c_str());
}

const struct AroundMain {
  AroundMain() { Work(); }
  ~AroundMain() { Work(); }
} kAroundMain;

}  // namespace
