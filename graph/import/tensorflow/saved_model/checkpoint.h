// A SavedModel's variables: an index file and the shards that it points into.

#ifndef GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_H_
#define GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice::tensorflow {

namespace proto {
class BundleEntry;
}

// Errors name the file at fault.
class Checkpoint {
 public:
  // Reads the index of the SavedModel in `folder`.
  static absl::StatusOr<Checkpoint> Open(const std::string& folder);

  // Reads a tensor and verifies its checksum. `slice` is empty for all of it,
  // or its dimensions and a "start,length" or "-" for each: "21 4 7,7:-".
  absl::StatusOr<Tensor> Read(const std::string& name,
                              absl::string_view slice) const;

 private:
  absl::Status ReadIndex();
  absl::Status FindEntry(const std::string& key, absl::string_view name,
                         proto::BundleEntry& entry) const;
  absl::StatusOr<Tensor> ReadData(const proto::BundleEntry& entry,
                                  absl::string_view name) const;
  absl::Status Damaged(absl::string_view why) const;

  std::string folder_;
  std::string index_path_;
  std::map<std::string, std::string> entries_;
  int num_shards_ = 0;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_SAVED_MODEL_CHECKPOINT_H_
