#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "graph/base/files.h"
#include "sluice/serving.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

// A model whose outputs are its version and twice that.
std::string ModelText(int64_t version) {
  return absl::StrReplaceAll(
      ReadFile("tests/runtime/serving/models/weights.pbtxt").value(),
      {{"float_val: 1.0", absl::StrCat("float_val: ", version)}});
}

std::string HalfCopied(int64_t version) {
  const std::string text = ModelText(version);
  return text.substr(0, text.find("Gather"));
}

std::string WithUnknownOp(int64_t version) {
  return absl::StrReplaceAll(ModelText(version), {{"Gather", "NoSuchOp"}});
}

// The version that all of an answer came from.
absl::StatusOr<int64_t> Ask(const Service& service) {
  ASSIGN_OR_RETURN(const Response response,
                   service.Run({.inputs = {{"ids", Tensor::Vector<int>({9})}},
                                .outputs = {"y", "z"}}));
  const float y = response.outputs[0].tensor.values<float>()[0];
  const float z = response.outputs[1].tensor.values<float>()[0];
  if (y == response.version && z == 2 * y) return response.version;
  return Invalid("version ", response.version, " gave ", y, " and ", z);
}

struct MemoryUse {
  static MemoryUse Now() {
    int64_t mapped_pages, resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    const struct mallinfo2 heap = mallinfo2();
    return {static_cast<int64_t>(heap.uordblks + heap.hblkhd),
            resident_pages * getpagesize()};
  }

  int64_t allocated = 0;
  int64_t resident = 0;
};

class RepositoryTest : public testing::Test {
 protected:
  RepositoryTest() { fs::create_directories(root_ / "m"); }
  ~RepositoryTest() override { fs::remove_all(root_); }

  fs::path Folder(int64_t version) const {
    return root_ / "m" / absl::StrCat(version);
  }

  void Put(int64_t version, const std::string& text) const {
    fs::create_directories(Folder(version));
    std::ofstream(Folder(version) / "model.pbtxt") << text;
  }

  Repository Open(RepositoryOptions options = {
                      .poll_interval = absl::InfiniteDuration()}) const {
    return Repository::Open(Engine({.threads = 2}), root_, std::move(options))
        .value();
  }

  static int64_t ServedAfterRefresh(const Repository& repository) {
    EXPECT_EQ(repository.Refresh(), absl::OkStatus());
    return Ask(repository.Find("m").value()).value_or(-1);
  }

  const fs::path root_ =
      fs::path(testing::TempDir()) / absl::StrCat("repository", getpid());
};

TEST_F(RepositoryTest, ServesTheNumericallyHighestVersion) {
  Put(9, ModelText(9));
  Put(10, ModelText(10));
  fs::rename(Folder(10), root_ / "m/00000010");
  fs::create_directories(root_ / "m/11.tmp");
  fs::create_directories(root_ / ".git");
  const Repository repository = Open();
  EXPECT_EQ(ServedAfterRefresh(repository), 10);
  ASSERT_EQ(repository.entries().size(), 1);
  EXPECT_TRUE(repository.entries()[0].failures.empty());
}

TEST_F(RepositoryTest, MissingFolderIsNamed) {
  EXPECT_TRUE(
      FailsWith(Repository::Open(Engine(), root_ / "nowhere"), "nowhere"));
}

TEST_F(RepositoryTest, NameIsNeverTakenForAPath) {
  Put(1, ModelText(1));
  EXPECT_TRUE(absl::IsNotFound(Open().Find("m/../m").status()));
}

TEST_F(RepositoryTest, BrokenVersionIsReportedOnceAndRetriedWhenItChanges) {
  Put(1, ModelText(1));
  Put(2, HalfCopied(2));
  std::vector<std::pair<int64_t, bool>> loads;
  const Repository repository =
      Open({.poll_interval = absl::InfiniteDuration(),
            .on_load = [&](const std::string&, int64_t version,
                           const absl::Status& result) {
              loads.emplace_back(version, result.ok());
            }});
  EXPECT_EQ(ServedAfterRefresh(repository), 1);
  EXPECT_TRUE(FailsWith(repository.entries()[0].failures[2], "model.pbtxt"));

  Put(2, ModelText(2));
  EXPECT_EQ(ServedAfterRefresh(repository), 2);
  EXPECT_TRUE(repository.entries()[0].failures.empty());
  EXPECT_EQ(loads, (decltype(loads){{2, false}, {1, true}, {2, true}}));
}

TEST_F(RepositoryTest, GraphCutOffBetweenNodesReplacesNothing) {
  Put(1, ModelText(1));
  const Repository repository = Open();
  const std::string whole = ModelText(2);
  const std::string cut = whole.substr(0, whole.rfind("node {"));
  Put(2, cut);
  EXPECT_EQ(ServedAfterRefresh(repository), 1);
  EXPECT_TRUE(FailsWith(repository.entries()[0].failures[2], "output 'z'"));

  Put(2, cut + "versions {}");
  ASSERT_OK(repository.Refresh());
  EXPECT_EQ(repository.Find("m")->current()->number, 2);
}

// The parent's poller is in the middle of a scan, and never leaves it.
TEST_F(RepositoryTest, AServiceFollowsItsFolderInTheChildOfAFork) {
  if (!kChildMayStartThreads) GTEST_SKIP();
  Put(1, ModelText(1));
  std::latch scanning(1), forked(1);
  const Repository repository = Open(
      {.poll_interval = absl::Milliseconds(1),
       .on_load = [&, parent = getpid()](const std::string&, int64_t version,
                                         const absl::Status& result) {
         if (version != 2 || !result.ok() || getpid() != parent) return;
         scanning.count_down();
         forked.wait();
       }});
  const Service service = repository.Find("m").value();
  EXPECT_EQ(Ask(service).value_or(-1), 1);
  Put(2, ModelText(2));
  scanning.wait();
  EXPECT_TRUE(HoldsInAChild([&] {
    Put(3, ModelText(3));
    while (Ask(service).value() != 3) absl::SleepFor(absl::Milliseconds(1));
    return repository.Refresh().ok();
  }));
  forked.count_down();
}

TEST_F(RepositoryTest, EmptyFileOrFolderOrUnknownOpReplacesNothing) {
  Put(1, ModelText(1));
  const Repository repository = Open();
  Put(2, "");
  fs::create_directories(Folder(3));
  Put(4, WithUnknownOp(4));
  EXPECT_EQ(ServedAfterRefresh(repository), 1);
  EXPECT_EQ(repository.entries()[0].failures.size(), 3);
}

TEST_F(RepositoryTest, DamageToTheServedVersionsFilesChangesNothing) {
  Put(1, ModelText(1));
  Put(2, ModelText(2));
  const Repository repository = Open();
  Put(2, HalfCopied(2));
  EXPECT_EQ(ServedAfterRefresh(repository), 2);
}

TEST_F(RepositoryTest, RemovingAVersionRollsBack) {
  Put(1, ModelText(1));
  const Repository repository = Open();
  Put(2, ModelText(2));
  EXPECT_EQ(ServedAfterRefresh(repository), 2);
  fs::remove_all(Folder(2));
  EXPECT_EQ(ServedAfterRefresh(repository), 1);
  fs::remove_all(Folder(1));
  EXPECT_EQ(ServedAfterRefresh(repository), 1);
  fs::remove_all(root_ / "m");
  ASSERT_OK(repository.Refresh());
  EXPECT_TRUE(absl::IsNotFound(repository.Find("m").status()));
}

TEST_F(RepositoryTest, PollingFindsANewVersion) {
  const Repository repository = Open({.poll_interval = absl::Milliseconds(1)});
  ASSERT_OK_AND_ASSIGN(const Service service, repository.Find("m"));
  EXPECT_TRUE(absl::IsUnavailable(Ask(service).status()));
  Put(1, ModelText(1));
  while (!service.current()) absl::SleepFor(absl::Milliseconds(1));
  EXPECT_EQ(Ask(service).value_or(-1), 1);
}

TEST_F(RepositoryTest, HundredSwapsUnderLoadLoseNothingAndEndFlat) {
  Put(1, ModelText(1));
  const Repository repository = Open({.poll_interval = absl::Milliseconds(1),
                                      .service = {.max_batch_size = 4}});
  ASSERT_OK_AND_ASSIGN(const Service service, repository.Find("m"));
  const auto is_broken = [](int64_t version) { return version % 5 == 0; };

  // The served version's working memory depends on the batches it has met.
  const auto memory_at_rest = [&] {
    service.current()->model.ReleaseMemory();
    return MemoryUse::Now();
  };
  const MemoryUse early = memory_at_rest();

  std::atomic<int64_t> answers = 0;
  std::vector<std::jthread> clients;
  for (int i = 0; i < 8; ++i) {
    clients.emplace_back([&](const std::stop_token& stop) {
      for (int64_t newest = 0; !stop.stop_requested(); ++answers) {
        ASSERT_OK_AND_ASSIGN(const int64_t version, Ask(service));
        ASSERT_FALSE(is_broken(version));
        ASSERT_GE(version, std::exchange(newest, version));
      }
    });
  }

  // 100 good versions follow the first, with 25 broken ones between them.
  for (int64_t version = 2; version <= 126; ++version) {
    Put(version, !is_broken(version) ? ModelText(version)
                 : version % 2 == 0  ? HalfCopied(version)
                                     : WithUnknownOp(version));
    ASSERT_EQ(ServedAfterRefresh(repository), version - is_broken(version));
  }
  clients.clear();

  EXPECT_GT(answers, 100);
  EXPECT_EQ(service.metrics().succeeded, answers + 125);

  // A sanitizer holds on to freed memory, and finds leaks itself.
  if (dlsym(RTLD_DEFAULT, "__sanitizer_get_heap_size") != nullptr) return;
  // A worker frees an old version just after its last answer from it.
  constexpr int64_t kQuarterOfAVersion = 1 << 20;
  MemoryUse late = memory_at_rest();
  for (int tries = 0;
       tries < 1000 && late.allocated - early.allocated >= kQuarterOfAVersion;
       ++tries) {
    absl::SleepFor(absl::Milliseconds(10));
    late = memory_at_rest();
  }
  RecordProperty("allocated_growth", late.allocated - early.allocated);
  RecordProperty("resident_growth", late.resident - early.resident);
  EXPECT_LT(late.allocated - early.allocated, kQuarterOfAVersion);
  // Each version took 4 MiB or more. glibc keeps the top of each loading
  // thread's heap.
  EXPECT_LT(late.resident - early.resident, 40 << 20);
}

}  // namespace
}  // namespace sluice
