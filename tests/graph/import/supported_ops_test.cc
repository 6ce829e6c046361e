// Keeps docs/ops.md equal to what the importers support.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/base/files.h"
#include "graph/import/onnx/import.h"
#include "graph/import/tensorflow/import.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

constexpr char kPage[] = "docs/ops.md";
constexpr char kCommand[] =
    "SLUICE_UPDATE_DOCS=1 build/graph_tests --gtest_filter='SupportedOps*'";

// A row for each initial, and for each domain but the default one.
std::string Section(const char* format, const std::vector<std::string>& ops) {
  std::map<std::string, std::vector<std::string>> rows;
  for (const std::string& op : ops) {
    const size_t dot = op.rfind('.');
    if (dot == std::string::npos) {
      rows[op.substr(op.find_first_not_of('_'), 1)].push_back(op);
    } else {
      rows[op.substr(0, dot)].push_back(op.substr(dot + 1));
    }
  }
  std::string text = absl::StrCat("\n## ", format, ": ", ops.size(),
                                  " ops\n\n| | ops |\n| --- | --- |\n");
  for (const auto& [key, names] : rows) {
    absl::StrAppend(&text, "| ", key, " | ", absl::StrJoin(names, ", "),
                    " |\n");
  }
  return text;
}

std::string Page() {
  return absl::StrCat(
      "# Supported ops\n\n"
      "Only the ops that the requested outputs need have to be here. "
      "`sluice inspect MODEL` lists those\nthat are missing, and variants that "
      "Sluice lacks, such as a dtype.\n\n"
      "This page is generated from the importers' tables, and a test fails "
      "when it is out of date. To\nwrite it again, run from the project's "
      "root:\n\n```sh\n",
      kCommand, "\n```\n", Section("TensorFlow", tensorflow::SupportedOps()),
      Section("ONNX", onnx::SupportedOps()));
}

TEST(SupportedOpsTest, ThePageIsCurrent) {
  if (std::getenv("SLUICE_UPDATE_DOCS")) std::ofstream(kPage) << Page();
  ASSERT_OK_AND_ASSIGN(const std::string page, ReadFile(kPage));
  EXPECT_TRUE(page == Page()) << kPage << " is out of date; run " << kCommand;
}

TEST(SupportedOpsTest, NoTensorFlowOpHasTwoLowerings) {
  const std::vector<std::string> ops = tensorflow::SupportedOps();
  const auto twice = std::ranges::adjacent_find(ops);
  EXPECT_TRUE(twice == ops.end()) << *twice;
}

}  // namespace
}  // namespace sluice
