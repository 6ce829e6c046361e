#ifndef RUNTIME_SERVER_MEMORY_LIMIT_H_
#define RUNTIME_SERVER_MEMORY_LIMIT_H_

#include <cstddef>

namespace sluice::server {

// How much memory the server's runs, bodies and streams may have between them.
// By default that follows what the container, or else the machine, has free, so
// it falls as models are loaded.
class MemoryLimit {
 public:
  // `fixed` is the operator's limit, or 0. To be made before any model loads.
  // It also has malloc keep little of what is freed.
  explicit MemoryLimit(size_t fixed);

  // `used` is what the holders have now, which is not free but is theirs.
  size_t Update(size_t used);

 private:
  size_t fixed_;
  size_t free_at_start_;
  size_t room_after_trim_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_MEMORY_LIMIT_H_
