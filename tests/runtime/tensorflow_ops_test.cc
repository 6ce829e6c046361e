// Replays the cases that tests/graph/import/tensorflow/record.py ran through
// TensorFlow.

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

constexpr char kFolder[] = "tests/graph/import/tensorflow/recorded";

std::vector<std::string> Recordings() {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(kFolder, error)) {
    names.push_back(file.path().stem());
  }
  return names;
}

std::vector<std::string> Numbered(const std::string& prefix, double count) {
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) names.push_back(absl::StrCat(prefix, i));
  return names;
}

// With `feed`, the inputs are known only when the case runs; without, they are
// constants.
void Replay(const Model& model, const std::string& name, bool feed) {
  SCOPED_TRACE(name + (feed ? ", fed" : ", constant"));
  ASSERT_OK_AND_ASSIGN(const auto spec, model.Run({}, {name + "/spec"}));
  const absl::Span<const double> numbers = spec[0].values<double>();
  const std::vector<std::string> inputs = Numbered(name + "/in", numbers[0]);
  const double outputs = numbers[1];
  const double tolerance = numbers[2];
  const bool fails = numbers[3] != 0;

  std::vector<NamedTensor> feeds;
  if (feed && !inputs.empty()) {
    ASSERT_OK_AND_ASSIGN(const auto values, model.Run({}, inputs));
    for (size_t i = 0; i < inputs.size(); ++i) {
      feeds.push_back({inputs[i], values[i]});
    }
  }
  const auto got = model.Run(feeds, Numbered(name + "/out", outputs));
  if (fails) {
    EXPECT_TRUE(FailsWith(got, name + "/"));
    return;
  }
  ASSERT_OK(got.status());
  ASSERT_OK_AND_ASSIGN(const auto wanted,
                       model.Run({}, Numbered(name + "/want", outputs)));
  for (size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_TRUE(Near((*got)[i], wanted[i], tolerance)) << "output " << i;
  }
}

using TensorFlowOpsTest = testing::TestWithParam<std::string>;

TEST_P(TensorFlowOpsTest, AnswersAsTensorFlowDid) {
  const Engine engine({.threads = 2});
  ASSERT_OK_AND_ASSIGN(
      const Model model,
      engine.Load(absl::StrCat(kFolder, "/", GetParam(), ".pb")));
  ASSERT_OK_AND_ASSIGN(const auto cases, model.Run({}, {"cases"}));
  ASSERT_GT(cases[0].size(), 0);
  for (const std::string& name : cases[0].values<std::string>()) {
    Replay(model, name, true);
    Replay(model, name, false);
  }
}

INSTANTIATE_TEST_SUITE_P(Recorded, TensorFlowOpsTest,
                         testing::ValuesIn(Recordings()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace sluice
