#include "graph/tensor/pageable.h"

#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <string>

#include "absl/strings/match.h"
#include "graph/tensor/tensor_util.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

class PageOutTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    setenv("TMPDIR", folder_.c_str(), /*overwrite=*/1);
    // Not a whole number of pages.
    tensor_ = AllocatePageable(DType::kInt32, {100'003}).value();
    std::iota(tensor_.mutable_data<int32_t>(),
              tensor_.mutable_data<int32_t>() + tensor_.size(), 0);
    original_ = tensor_.Clone();
  }
  void TearDown() override {
    unsetenv("TMPDIR");
    std::filesystem::remove_all(folder_);
  }

  int MappedFiles() const {
    int count = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      count += absl::StrContains(line, folder_) ? 1 : 0;
    }
    return count;
  }

  const std::string folder_ = testing::TempDir() + "page_out_test";
  Tensor tensor_;
  Tensor original_;
};

TEST_F(PageOutTest, KeepsTheElementsAndLeavesNoFileBehind) {
  PageOut(tensor_);
  PageOut(tensor_);
  EXPECT_EQ(MappedFiles(), 1);
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
  EXPECT_TRUE(Identical(tensor_, original_));
  tensor_ = {};
  EXPECT_EQ(MappedFiles(), 0);
}

TEST_F(PageOutTest, LeavesOtherTensorsAlone) {
  PageOut(original_);
  EXPECT_EQ(MappedFiles(), 0);
}

TEST_F(PageOutTest, StaysInMemoryWithoutTheFolder) {
  std::filesystem::remove(folder_);
  PageOut(tensor_);
  EXPECT_EQ(MappedFiles(), 0);
  EXPECT_TRUE(Identical(tensor_, original_));
}

TEST_F(PageOutTest, StaysInMemoryUnderALimitOnFileSizes) {
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small = {4096, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  PageOut(tensor_);
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(MappedFiles(), 0);
  EXPECT_TRUE(Identical(tensor_, original_));
}

}  // namespace
}  // namespace sluice
