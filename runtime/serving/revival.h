#ifndef RUNTIME_SERVING_REVIVAL_H_
#define RUNTIME_SERVING_REVIVAL_H_

#include <functional>

namespace sluice::serving {

// Replaces the threads that a fork left behind in the parent.
//
// That waits for the child's first call to any Service or Repository, since
// most children only go on to exec. All are revived then, because a child may
// hold a Service and never call the Repository that keeps it up to date.
class Revival {
 public:
  // Make it the last member of its owner.
  explicit Revival(std::function<void()> revive);
  Revival(const Revival&) = delete;
  Revival& operator=(const Revival&) = delete;
  ~Revival();

  // Comes before any use of what `revive` replaces.
  static void RunIfForked();

 private:
  const std::function<void()> revive_;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_REVIVAL_H_
