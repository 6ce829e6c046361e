#ifndef KERNELS_MATH_BINARY_MAP_H_
#define KERNELS_MATH_BINARY_MAP_H_

#include <cstdint>

#include "kernels/math/broadcast.h"
#include "kernels/math/rows.h"

namespace sluice {

// An element-wise op of two inputs, prepared for their shapes.
class BinaryMap {
 public:
  // The output must not be empty.
  BinaryMap(const Op& op, const TensorInfo& a, const TensorInfo& b,
            const TensorInfo& output);

  double element_ns() const { return rows_.element_ns; }

  // Computes elements [begin, end) of the output.
  void Run(const void* a, const void* b, void* out, int64_t begin,
           int64_t end) const;

 private:
  void RunByRuns(const void* a, const void* b, void* out, int64_t begin,
                 int64_t end) const;

  Rows rows_;
  BroadcastPattern a_;
  BroadcastPattern b_;
  size_t out_size_;
  // Runs are computed where they lie, by this row. If it is null, the
  // inputs are first expanded into blocks.
  Row run_row_ = nullptr;
  int64_t run_;
};

}  // namespace sluice

#endif  // KERNELS_MATH_BINARY_MAP_H_
