// Runs the cases with one node to a strand, which no flag of the command line
// asks for.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "graph/base/files.h"
#include "runtime/cli/npy.h"
#include "runtime/model.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

Tensor Load(const fs::path& folder, const Json& name) {
  return ParseNpy(ReadFile(folder / name.get<std::string>()).value()).value();
}

absl::StatusOr<std::vector<Tensor>> RunCase(const Engine& engine,
                                            const fs::path& folder,
                                            const Json& spec, bool optimize) {
  std::vector<NamedTensor> inputs;
  std::vector<std::string> outputs;
  const Json files = spec.value("inputs", Json::object());
  for (const auto& input : files.items())
    inputs.push_back({input.key(), Load(folder, input.value())});
  for (const auto& output : spec["outputs"].items()) {
    outputs.push_back(spec["outputs"].is_array()
                          ? output.value().get<std::string>()
                          : output.key());
  }
  ASSIGN_OR_RETURN(const Model model,
                   engine.Load(folder / spec["model"].get<std::string>(),
                               {.optimize = optimize}));
  const RunOptions options{
      .deadline =
          absl::Now() + absl::Milliseconds(spec.value("timeout_ms", 600'000))};
  return model.Run(inputs, outputs, options, spec.value("signature", ""));
}

// As numpy.isclose has it.
void ExpectClose(const Tensor& got, const Tensor& want, const Json& spec) {
  if (want.dtype() == DType::kComplex64 &&
      got.TypeString() == want.TypeString()) {
    const auto parts = [](const Tensor& pairs) {
      return Tensor::View(pairs.data<float>(), {2 * pairs.size()});
    };
    return ExpectClose(parts(got), parts(want), spec);
  }
  if (!IsFloat(want.dtype()) || got.TypeString() != want.TypeString()) {
    EXPECT_TRUE(Near(got, want, 0));
    return;
  }
  const double rtol = spec.value("rtol", 1e-4);
  const double atol = spec.value("atol", 1e-5);
  for (int64_t i = 0; i < want.size(); ++i) {
    const double x = DoubleAt(got, i);
    const double y = DoubleAt(want, i);
    ASSERT_TRUE(std::isfinite(y) ? std::abs(x - y) <= atol + rtol * std::abs(y)
                                 : x == y || (std::isnan(x) && std::isnan(y)))
        << "element " << i << " is " << x << ", want " << y;
  }
}

void CheckCase(const Engine& engine, const fs::path& folder, bool optimize) {
  SCOPED_TRACE(folder.string() + (optimize ? "" : ", not optimised"));
  const Json spec = Json::parse(ReadFile(folder / "case.json").value());
  const auto results = RunCase(engine, folder, spec, optimize);
  if (spec.contains("error")) {
    EXPECT_FALSE(results.ok());
    for (const Json& words : spec["error"]["mentions"]) {
      EXPECT_TRUE(FailsWith(results, words.get<std::string>()));
    }
    return;
  }
  ASSERT_OK(results.status());
  size_t position = 0;
  for (const Json& file : spec["outputs"])
    ExpectClose((*results)[position++], Load(folder, file), spec);
}

class FinestGrainTest : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Cases, FinestGrainTest,
                         testing::Values("faults", "flow", "frozen", "onnx",
                                         "random", "saved"));

TEST_P(FinestGrainTest, EveryCaseGivesItsExpectedResult) {
  const fs::path cases = fs::path("tests/cases") / GetParam();
  const Engine engine({.threads = 3});
  Internals::ImplOf(engine).plan_options = {.grain_ns = kFinestGrain,
                                            .poison = true};
  for (const fs::directory_entry& folder : fs::directory_iterator(cases)) {
    for (const bool optimize : {true, false})
      CheckCase(engine, folder, optimize);
  }
}

}  // namespace
}  // namespace sluice
