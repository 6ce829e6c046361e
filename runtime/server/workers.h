#ifndef RUNTIME_SERVER_WORKERS_H_
#define RUNTIME_SERVER_WORKERS_H_

#include <functional>
#include <memory>

namespace boost::asio {
class thread_pool;
}  // namespace boost::asio

namespace sluice::server {

// Threads for what is too slow for those that serve sockets, and may block:
// parsing a large body, or compiling for a stream's step.
class Workers {
 public:
  Workers();
  // Finishes what was offloaded.
  ~Workers();

  // `task` must not throw. If there is no memory to queue it, it runs here.
  template <typename Task>
  void Offload(const Task& task) noexcept {
    try {
      Post(task);
    } catch (const std::bad_alloc&) {
      task();
    }
  }

 private:
  void Post(std::function<void()> task);

  std::unique_ptr<boost::asio::thread_pool> pool_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_WORKERS_H_
