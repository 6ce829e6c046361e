#ifndef RUNTIME_SERVING_SHIFT_H_
#define RUNTIME_SERVING_SHIFT_H_

#include <list>
#include <optional>
#include <vector>

#include "runtime/serving/job.h"
#include "runtime/tracer.h"
#include "scheduler/run/gang.h"

namespace sluice::serving {

// What a worker does with the job that it has taken: runs it, in a gang with
// later ones that are like it if they have weights to share.
class Shift final : private Gang::Roster {
 public:
  class Desk {
   public:
    // The oldest job that waits, if it is like `job`.
    virtual std::optional<Job> TakeLike(const Job& job) = 0;
    // That many runs have started together.
    virtual void Started(size_t runs) = 0;
    virtual void Answer(Job job, absl::StatusOr<Response> response) = 0;

   protected:
    ~Desk() = default;
  };

  Shift(Desk& desk, const Gang::Limits& limits)
      : desk_(desk), limits_(limits) {}
  ~Shift();

  // Returns once all the jobs that it took are answered.
  void Work(Job first);

 private:
  struct Member {
    Job job;
    std::optional<Tracer> tracer;
    std::optional<Plans::Loan> loan;
  };

  void Recruit(int most, int64_t rows, std::vector<Executor*>& runs) override;
  void Dismiss(Executor& run) override;

  // Null if the job has been answered instead.
  Executor* Begin(Job job, bool is_first);
  void Finish(std::list<Member>::iterator member, absl::Status status);

  Desk& desk_;
  const Gang::Limits limits_;
  Job pattern_;  // the first job's names, which also keeps its engine
  std::list<Member> members_;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_SHIFT_H_
