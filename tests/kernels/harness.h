// Runs a kernel in all the ways that must not change its result.

#ifndef TESTS_KERNELS_HARNESS_H_
#define TESTS_KERNELS_HARNESS_H_

#include <cstdint>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ops/linalg/activation.h"
#include "graph/tensor/tensor_util.h"
#include "tests/support/tensors.h"

namespace sluice::kernel_test {

class Dice {
 public:
  explicit Dice(uint32_t seed) : engine_(seed) {}

  // In [low, high].
  int64_t Roll(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  int64_t Pick(std::initializer_list<int64_t> values) {
    return values.begin()[Roll(0, static_cast<int64_t>(values.size()) - 1)];
  }
  bool Flip() { return Roll(0, 1) == 1; }
  // Floats in [-1, 1), or integers of 8 bits.
  Tensor Fill(DType dtype, const Shape& shape);

 private:
  std::mt19937 engine_;
};

// A node, and its result as a naive loop in double precision finds it.
struct Case {
  Operation operation;
  std::vector<Tensor> inputs;
  Shape shape;
  std::vector<double> want;
};

std::vector<double> Doubles(const Tensor& tensor);

// Calls visit(index) for every index of `shape`, in row-major order.
void ForEachIndex(const Shape& shape,
                  absl::FunctionRef<void(const Shape&)> visit);
// The position of `index` in `shape`, which broadcasts to it.
int64_t Position(const Shape& shape, const Shape& index);

// Gives a case of a product a random scale, bias, residual and activation.
void AddEpilogue(Dice& dice, Case& test);

// Checks the case on every instruction set that this machine has, with
// misaligned inputs. It runs with constant inputs and without, and several
// threads or working in place must not change a bit.
void Check(const Case& test, double tolerance = 1e-4);

// Forces each instruction set that this processor has in turn.
void OnEveryTarget(absl::FunctionRef<void()> test);

// The last output of a kernel that was told only the values of its shape
// inputs, and gets parallel work in short ranges, last first.
absl::StatusOr<Tensor> RunChopped(const Operation& operation,
                                  const std::vector<Tensor>& inputs);

}  // namespace sluice::kernel_test

#endif  // TESTS_KERNELS_HARNESS_H_
