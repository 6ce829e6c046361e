#ifndef RUNTIME_MODEL_H_
#define RUNTIME_MODEL_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "graph/base/fork.h"
#include "graph/import/model_source.h"
#include "runtime/callable.h"
#include "runtime/internals.h"
#include "sluice/sluice.h"

namespace sluice {

class Model::Impl {
 public:
  static absl::StatusOr<Model> Create(std::shared_ptr<Engine::Impl> engine,
                                      std::unique_ptr<ModelSource> source,
                                      const LoadOptions& options);

  absl::StatusOr<ExtractRequest> Resolve(std::vector<std::string> inputs,
                                         absl::Span<const std::string> outputs,
                                         std::string_view signature) const;
  // The same request gives the same Callable, while it is among the recent
  // ones.
  absl::StatusOr<Callable> Prepare(const ExtractRequest& request,
                                   size_t num_states = 0);
  DimNames DimNamesOf(const ExtractRequest& request) const;
  void ReleaseMemory();

  std::shared_ptr<Compiler> compiler;
  std::shared_ptr<const ModelSource> source;
  std::vector<Signature> signatures;
  std::map<std::string, std::string> metadata;

 private:
  std::shared_ptr<Callable::Impl> FindRecent(const ExtractRequest& request,
                                             size_t num_states);
  absl::StatusOr<Callable> Compile(const ExtractRequest& request,
                                   size_t num_states);

  std::mutex compile_mutex_;
  ForkSafeMutex mutex_;
  std::vector<std::pair<ExtractRequest, std::shared_ptr<Callable::Impl>>>
      recent_;
  std::vector<std::weak_ptr<Callable::Impl>> callables_;
};

}  // namespace sluice

#endif  // RUNTIME_MODEL_H_
