// The value behind graph/ops/state/list.h.
//
// The versions of a list share a store: a log of writes, each linked to the
// write of the same slot before it. A version is a length and a prefix of the
// log, so what is logged later does not show in it. The version that sees the
// whole log may extend it; any other, or one whose log is full or mostly
// overwritten, first moves what it sees to a new store. Nothing is locked.

#ifndef KERNELS_STATE_LIST_VALUE_H_
#define KERNELS_STATE_LIST_VALUE_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "kernels/kernel.h"

namespace sluice {

// What all versions of a list have in common.
struct ListType {
  // The dtype and the declared shape of the elements.
  TensorInfo declared;
  // Whether writes must match the declared shape.
  bool binding = false;
  // Whether any write past the end lengthens the list.
  bool growable = false;
};

class ListStore;

// One version. Immutable.
class List final : public Object {
 public:
  // The list in `tensor`, or an error if it holds anything else.
  static absl::StatusOr<const List*> In(const Tensor& tensor);

  List(ListStore* store, uint32_t writes, uint32_t length)
      : store_(store), writes_(writes), length_(length) {}

  const ListType& type() const;
  int64_t length() const { return length_; }
  // Null if the element is unset. The index is in range.
  const Tensor* at(int64_t index) const;
  // Some tensor that was written to this list, or null if none was.
  const Tensor* sample() const;

 private:
  friend class ListEditor;

  ListStore* store_;
  uint32_t writes_;
  uint32_t length_;
};

// Makes one new version.
class ListEditor {
 public:
  // Starts from `list`, which outlives the editor.
  ListEditor(const KernelContext& context, const List& list)
      : context_(context), list_(list) {}
  // Starts from `length` unset elements.
  static absl::StatusOr<ListEditor> Create(const KernelContext& context,
                                           const ListType& type,
                                           int64_t length);

  // Sets an element, lengthening the list if the index, which is not negative,
  // lies past its end. `value` may be borrowed.
  absl::Status Put(int64_t index, const Tensor& value);
  absl::Status Resize(int64_t length);

  // Makes the result the kernel's output 0.
  absl::Status Finish();

 private:
  bool ClaimNextWrite();
  absl::Status MoveToNewStore(int64_t slots);

  const KernelContext& context_;
  List list_;
  // Set if the store is one that this editor made.
  std::shared_ptr<ListStore> new_store_;
};

}  // namespace sluice

#endif  // KERNELS_STATE_LIST_VALUE_H_
