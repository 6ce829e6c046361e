#include "runtime/server/workers.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <utility>

#include "runtime/machine.h"

namespace sluice::server {

Workers::Workers()
    : pool_(std::make_unique<boost::asio::thread_pool>(
          std::max(2, UsableProcessors()))) {}

Workers::~Workers() { pool_->join(); }

void Workers::Post(std::function<void()> task) {
  boost::asio::post(*pool_, std::move(task));
}

}  // namespace sluice::server
