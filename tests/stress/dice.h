#ifndef TESTS_STRESS_DICE_H_
#define TESTS_STRESS_DICE_H_

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace sluice::stress {

// SplitMix64. Unlike the standard distributions it is the same everywhere, so
// a seed names one graph under every compiler.
//
// Compilers evaluate a call's arguments in different orders: throw at most once
// among them, or inside braces.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  int Below(int64_t limit) { return static_cast<int>(Next() % limit); }
  int Between(int low, int high) { return low + Below(high - low + 1); }
  bool Percent(int chance) { return Below(100) < chance; }
  // In [-1, 1).
  double Real() { return static_cast<double>(Next() >> 11) * 0x1p-52 - 1; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }
  template <typename Container>
  auto From(const Container& choices) {
    return choices[Below(std::ssize(choices))];
  }

 private:
  uint64_t state_;
};

}  // namespace sluice::stress

#endif  // TESTS_STRESS_DICE_H_
