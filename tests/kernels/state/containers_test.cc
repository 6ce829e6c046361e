// Lists and tables: what the cases recorded from TensorFlow cannot show.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "graph/ops/state/list.h"
#include "graph/ops/state/lookup_table.h"
#include "graph/ops/state/table.h"
#include "kernels/run_kernel.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

Tensor Int(int64_t value) { return Tensor::Scalar(value); }

// A list beside what it should hold.
struct Version {
  static Version Empty() {
    const Tensor scalar = Make<int64_t>({0}, {});
    return {
        *Apply(ops::kListReserve({.dtype = DType::kInt64}), {Int(0), scalar})};
  }

  Version Changed(std::mt19937& random) const {
    Version next = *this;
    const int64_t size = std::ssize(values);
    const int64_t at = random() % (size + 1);
    const int64_t number = 1 + random() % 1000;
    // Borrowed, as a tensor in the arena is.
    const Tensor x = Tensor::View(&number, {});
    const int kind = random() % 10;
    if (kind < 5) {
      next.list =
          *Apply(ops::kListSet({.grow = true}), {list, Int(at + kind / 3), x});
      next.values.resize(std::max(size, at + kind / 3 + 1));
      next.values[at + kind / 3] = number;
    } else if (kind < 7) {
      next.list =
          *Apply(ops::kListInsert, {list, x, Int(kind == 5 ? at : size)});
      next.values.insert(next.values.begin() + (kind == 5 ? at : size), number);
    } else if (kind < 9 && at < size) {
      const int64_t index = kind == 7 ? at : size - 1;
      next.list = *Apply(ops::kListErase, {list, Int(index)});
      next.values.erase(next.values.begin() + index);
    } else {
      next.list = *Apply(ops::kListResize, {list, Int(at + 2)});
      next.values.resize(at + 2);
    }
    return next;
  }

  testing::AssertionResult IsIntact() const {
    return Near(Apply(ops::kListStack, {list}),
                Tensor::Vector<int64_t>(values));
  }

  Tensor list;
  std::vector<int64_t> values;
};

TEST(ListTest, EveryVersionKeepsItsElements) {
  std::mt19937 random(1);
  std::vector<Version> versions = {Version::Empty()};
  for (int i = 0; i < 3000; ++i) {
    const size_t from = i % 50 == 0 ? random() % versions.size() : i;
    versions.push_back(versions[from].Changed(random));
  }
  for (const Version& version : versions) ASSERT_TRUE(version.IsIntact());
}

TEST(ListTest, ThreadsMayReadAndChangeOneVersionAtOnce) {
  std::mt19937 random(2);
  Version shared = Version::Empty();
  for (int round = 0; round < 50; ++round) {
    shared = shared.Changed(random);
    std::vector<std::jthread> threads;
    for (int t = 0; t < 3; ++t) {
      threads.emplace_back([&shared, seed = random()] {
        std::mt19937 own(seed);
        Version mine = shared;
        for (int i = 0; i < 10; ++i) mine = mine.Changed(own);
        EXPECT_TRUE(mine.IsIntact());
        EXPECT_TRUE(shared.IsIntact());
      });
    }
  }
}

TEST(ListTest, OverwrittenElementsAreLetGo) {
  Tensor list = *Apply(ops::kListReserve({.dtype = DType::kFloat32}), {Int(2)});
  std::vector<std::weak_ptr<const void>> written;
  for (int i = 0; i < 20; ++i) {
    const Tensor large = *Tensor::Zeros(DType::kFloat32, {100'000});
    written.push_back(TensorAccess::Owner(large));
    list = *Apply(ops::kListSet, {list, Int(0), large});
  }
  std::erase_if(written, [](const auto& owner) { return owner.expired(); });
  EXPECT_LE(written.size(), 4);
}

TEST(ListTest, JoiningKeepsTheElementsOfTheListThatHasAny) {
  TensorInfo none = TensorInfo::Unranked(DType::kFloat32);
  none.never = true;
  const TensorInfo row = TensorInfo::Of(DType::kFloat32, {2, 3});
  const TensorInfo joined = Join(ListInfo(none, 5), ListInfo(row, 5));
  EXPECT_EQ(ListElement(joined).ToString(), "float32[2,3]");
  EXPECT_EQ(ListLength(joined), 5);
  EXPECT_EQ(ListLength(Join(ListInfo(none, 4), joined)), kUnknownDim);
}

// The whole line, and its number.
const ops::TableLoadAttrs kLines = {.key_column = ops::kWholeLine,
                                    .value_column = ops::kLineNumber};

class VocabularyTest : public testing::Test {
 protected:
  VocabularyTest() {
    std::filesystem::create_directories(folder_ / "model");
    std::ofstream(folder_ / "outside") << "a\n";
  }
  ~VocabularyTest() override { std::filesystem::remove_all(folder_); }

  // The numbers of "a", "grüße" and "z" in a file with this text.
  absl::StatusOr<Tensor> Numbers(const std::string& text,
                                 ops::TableLoadAttrs attrs = kLines,
                                 const std::string& name = "words") {
    std::ofstream(folder_ / "model/words", std::ios::binary) << text;
    ASSIGN_OR_RETURN(const ObjectPtr object,
                     LookupTable::Create({DType::kString, DType::kInt64}));
    const Tensor table = Tensor::Scalar(object);
    attrs.folder = (folder_ / "model").string();
    attrs.delimiter = "\t";
    RETURN_IF_ERROR(Evaluate(ops::kTableLoad, ops::kTableLoad(attrs).attrs,
                             {table, Tensor::Scalar(name)})
                        .status());
    return Apply(ops::kTableFind,
                 {table, Make<std::string>({3}, {"a", "grüße", "z"}), Int(-1)});
  }

  const std::filesystem::path folder_ = testing::TempDir() + "vocabulary" +
                                        std::to_string(std::random_device()());
};

TEST_F(VocabularyTest, LineEndsDoNotMatter) {
  for (const char* text : {"a\ngrüße\n", "a\ngrüße", "a\r\ngrüße\r\n"}) {
    EXPECT_TRUE(Near(Numbers(text), Make<int64_t>({3}, {0, 1, -1}))) << text;
  }
}

TEST_F(VocabularyTest, ReadsColumnsAndLeadingLines) {
  const ops::TableLoadAttrs columns = {.key_column = 1, .value_column = 0};
  EXPECT_TRUE(
      Near(Numbers("7\tz\n9\ta\n", columns), Make<int64_t>({3}, {9, -1, 7})));
  EXPECT_TRUE(Near(Numbers("z\na\n", {.key_column = ops::kWholeLine,
                                      .value_column = ops::kLineNumber,
                                      .lines = 1,
                                      .offset = 5}),
                   Make<int64_t>({3}, {-1, -1, 5})));
}

TEST_F(VocabularyTest, TheOffsetLeavesInt64ColumnsAlone) {
  const ops::TableLoadAttrs attrs = {
      .key_column = 1, .value_column = 0, .offset = 5};
  EXPECT_TRUE(Near(Numbers("7\tz\n", attrs), Make<int64_t>({3}, {-1, -1, 7})));
}

TEST_F(VocabularyTest, FaultsNameTheFileAndTheCause) {
  EXPECT_TRUE(FailsWith(Numbers(""), "words: the file is empty"));
  EXPECT_TRUE(FailsWith(Numbers("a\n\nz\n"), "words: line 2 is empty"));
  EXPECT_TRUE(FailsWith(Numbers("a\na\n"), "'a' has two different values"));
  EXPECT_TRUE(FailsWith(Numbers("a\n", {.key_column = ops::kWholeLine,
                                        .value_column = ops::kLineNumber,
                                        .lines = 2}),
                        "expected 2 lines"));
  EXPECT_TRUE(FailsWith(
      Numbers("a\n", {.key_column = ops::kWholeLine, .value_column = 1}),
      "no column 1"));
}

TEST_F(VocabularyTest, PathsStayInsideTheFolder) {
  for (const std::string& name :
       {std::string("../outside"), (folder_ / "outside").string()}) {
    EXPECT_TRUE(
        FailsWith(Numbers("", kLines, name), "outside the model's folder"));
  }
}

}  // namespace
}  // namespace sluice
