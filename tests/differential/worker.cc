// Loads and runs the models that harness.py sends, sparing each a process.
//
// A message is a count and that many fields; a field is a length and that many
// bytes. Counts and lengths are native 32-bit integers.
//
//   request:  format, model, output names joined by newlines, the number of
//             runs, and for each in turn a name and an .npy file for each input
//   answers:  one for each run with the optimiser, and then without: "OK" and
//             an .npy file for each output, or a status code and its message
//
// The runs share one loaded model.

#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/cli/npy.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

using Message = std::vector<std::string>;

uint32_t ReadSize() {
  uint32_t size = 0;
  std::cin.read(reinterpret_cast<char*>(&size), sizeof size);
  return size;
}

void WriteSize(uint32_t size) {
  std::cout.write(reinterpret_cast<const char*>(&size), sizeof size);
}

std::optional<Message> Read() {
  Message message(ReadSize());
  for (std::string& field : message) {
    field.resize(ReadSize());
    std::cin.read(field.data(), std::ssize(field));
  }
  return std::cin ? std::optional(std::move(message)) : std::nullopt;
}

void Write(const Message& message) {
  WriteSize(message.size());
  for (const std::string& field : message) {
    WriteSize(field.size());
    std::cout << field;
  }
  std::cout.flush();
}

absl::StatusOr<Message> Answer(const Model& model, const std::string& fetches,
                               absl::Span<const std::string> feeds) {
  const std::vector<std::string> names = absl::StrSplit(fetches, '\n');
  std::vector<NamedTensor> inputs;
  for (size_t i = 0; i < feeds.size(); i += 2) {
    ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(feeds[i + 1]));
    inputs.push_back({feeds[i], std::move(tensor)});
  }
  ASSIGN_OR_RETURN(
      const std::vector<Tensor> outputs,
      model.Run(inputs, names, {.deadline = absl::Now() + absl::Minutes(1)}));
  Message answer = {"OK"};
  for (const Tensor& output : outputs) {
    ASSIGN_OR_RETURN(answer.emplace_back(), SerializeNpy(output));
  }
  return answer;
}

void Serve() {
  const Engine engine({.threads = 2});
  while (const std::optional<Message> request = Read()) {
    const ModelFormat format =
        (*request)[0] == "onnx" ? ModelFormat::kOnnx : ModelFormat::kGraphDef;
    const size_t runs = std::stoi((*request)[3]);
    const auto feeds = absl::MakeConstSpan(*request).subspan(4);
    for (const bool optimize : {true, false}) {
      const absl::StatusOr<Model> model =
          engine.Load((*request)[1], format, {.optimize = optimize});
      for (size_t run = 0; run < runs; ++run) {
        const size_t fields = feeds.size() / runs;
        const absl::StatusOr<Message> answer =
            model.ok() ? Answer(*model, (*request)[2],
                                feeds.subspan(run * fields, fields))
                       : model.status();
        const absl::Status& status = answer.status();
        Write(answer.ok() ? *answer
                          : Message{absl::StatusCodeToString(status.code()),
                                    absl::StrCat(status.message())});
      }
    }
  }
}

}  // namespace
}  // namespace sluice

int main() {
  std::ios::sync_with_stdio(false);
  sluice::Serve();
}
