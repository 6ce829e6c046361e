// Products with narrow weights, on the fastest tiles that the machine has.
//
// With 64 rows, `of_ceiling` is the share of what the format's instructions
// reach on registers alone. With a few rows, `of_memory` is the share of the
// speed at which as many threads can only read as many bytes.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "graph/ops/quantized/integer_products.h"
#include "graph/ops/quantized/narrow.h"
#include "kernels/huge_pages.h"
#include "kernels/simd/narrow_gemm.h"
#include "perf/kernel_rig.h"

#if defined(__x86_64__)
namespace sluice {
namespace {

constexpr int64_t kDepth = 1024;
constexpr int64_t kBlock = 32;
constexpr int64_t kBeyondCaches = 200 << 20;

enum Sequence : uint8_t {
  kFloats,
  kWideBytes,
  kByteEights,
  kNibbles,
  kNibblePairs
};

// Runs instructions on twelve independent sums, numbered \i, in the registers
// \r, and gives the steps a second.
// clang-format off
#define SLUICE_SPIN(instructions)                                           \
  (12.0 * kRounds / SecondsOf([wide] {                                      \
    for (int round = 0; round < kRounds; ++round) {                         \
      if (wide) asm volatile(SLUICE_CHAINS("zmm", instructions));           \
      else asm volatile(SLUICE_CHAINS("ymm", instructions));                \
    }                                                                       \
    asm volatile("vzeroupper");                                             \
  }))
#define SLUICE_CHAINS(registers, instructions)                              \
  ".irp r," registers "\n.irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions   \
  "\n.endr\n.endr" ::: "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",      \
  "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13"
// Products of `quads` quads, summed in shorts and then widened.
#define SLUICE_SHORTS(quads)                                                \
  "vpmaddubsw %%\\r\\()14,%%\\r\\()15,%%\\r\\()12\n.rept " #quads "-1\n"    \
  "vpmaddubsw %%\\r\\()14,%%\\r\\()15,%%\\r\\()13\n"                        \
  "vpaddw %%\\r\\()13,%%\\r\\()12,%%\\r\\()12\n.endr\n"                     \
  "vpmaddwd %%\\r\\()14,%%\\r\\()12,%%\\r\\()12\n"
#define SLUICE_ADD "vpaddd %%\\r\\()12,%%\\r\\i,%%\\r\\i"
// clang-format on

// Multiply-adds a second in each lane.
double Spin(Sequence sequence, bool wide, bool vnni) {
  constexpr int kRounds = 20'000;
  asm volatile("vzeroall" ::: "xmm14", "xmm15");
  if (sequence == kFloats) {
    return SLUICE_SPIN("vfmadd231ps %%\\r\\()14,%%\\r\\()15,%%\\r\\i");
  }
  if (vnni) {
    return 4 * SLUICE_SPIN(
                   ".ifc \\r,ymm\n%{vex%} vpdpbusd "
                   "%%ymm14,%%ymm15,%%ymm\\i\n.else\nvpdpbusd "
                   "%%zmm14,%%zmm15,%%zmm\\i\n.endif");
  }
  if (sequence == kWideBytes) {
    return 2 * SLUICE_SPIN(
                   "vpmaddwd %%\\r\\()14,%%\\r\\()15,%%\\r\\()12\n" SLUICE_ADD);
  }
  if (sequence == kByteEights)
    return 16 * SLUICE_SPIN(SLUICE_SHORTS(4) SLUICE_ADD);
  return (sequence == kNibbles ? 32 : 16) *
         SLUICE_SPIN(SLUICE_SHORTS(
             8) "vcvtdq2ps %%\\r\\()12,%%\\r\\()12\n"
                "vmulps %%\\r\\()14,%%\\r\\()15,%%\\r\\()13\n"
                "vfmadd231ps %%\\r\\()12,%%\\r\\()13,%%\\r\\i");
}

// Multiply-adds a second.
double Ceiling(Sequence sequence) {
  const simd::Tiles& tiles = simd::ChosenTiles();
  const int64_t lanes = tiles.panel_columns / 2;
  if (lanes < 8) return NAN;
  const bool vnni = std::strstr(tiles.name, "VNNI") != nullptr;
  double best = 0;
  for (int attempt = 0; attempt < 100; ++attempt) {
    best = std::max(best, Spin(sequence, lanes > 8, vnni));
  }
  return best * static_cast<double>(lanes);
}

struct Format {
  const char* name;
  DType dtype;
  int bits;
  Sequence sequence;
  bool exact = false;
  int64_t block = kBlock;
};

constexpr Format kFormats[] = {
    {"float16", DType::kFloat16, 16, kFloats},
    {"bfloat16", DType::kBFloat16, 16, kFloats},
    {"int8", DType::kInt8, 8, kWideBytes, true},
    {"int7", DType::kInt8, 7, kByteEights, true},
    {"8_bits_per_column", DType::kUint8, 8, kFloats, false, kDepth},
    {"8_bits", DType::kUint8, 8, kFloats},
    {"4_bits", DType::kUint8, 4, kFloats},
    {"2_bits", DType::kUint8, 2, kFloats},
    {"8_bits_rounded", DType::kUint8, 8, kNibblePairs},
    {"4_bits_rounded", DType::kUint8, 4, kNibbles},
    {"2_bits_rounded", DType::kUint8, 2, kNibbles}};

// Bytes that are spread as a trained layer's are, up to `most`.
Tensor Bytes(DType dtype, const Shape& shape, int most) {
  std::minstd_rand random;
  std::normal_distribution<float> normal(0, static_cast<float>(most) / 3.3F);
  Tensor tensor = Tensor::Zeros(dtype, shape).value();
  auto* bytes = tensor.mutable_data<int8_t>();
  constexpr size_t kPeriod = 1 << 18;
  for (size_t i = 0, size = tensor.bytes(); i < size; ++i) {
    bytes[i] = static_cast<int8_t>(
        i < kPeriod
            ? std::clamp<int64_t>(std::lround(normal(random)), -most, most)
            : bytes[i - kPeriod]);
  }
  return tensor;
}

Tensor Floats(DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::Zeros(dtype, shape).value();
  std::fill_n(tensor.mutable_data<char>(), tensor.bytes(), 0x3C);
  return tensor;
}

int64_t BytesOfColumn(const Format& format) {
  if (format.dtype != DType::kUint8) return kDepth * DTypeSize(format.dtype);
  return kDepth * format.bits / 8 + kDepth / format.block * sizeof(float);
}

absl::Status Prepare(const Format& format, int64_t rows, int64_t columns,
                     KernelRig& rig) {
  if (format.exact) {
    return rig.Prepare(
        ops::kIntegerMatMul,
        {Bytes(DType::kUint8, {rows, kDepth}, 127),
         Bytes(DType::kInt8, {columns, kDepth}, (1 << (format.bits - 1)) - 1)
             .Reshaped({kDepth, columns})
             .value()});
  }
  const Tensor a = Floats(DType::kFloat32, {rows, kDepth});
  if (format.bits == 16) {
    return rig.Prepare(ops::kNarrowMatMul({.matrix = {kDepth, true}}),
                       {a, Floats(format.dtype, {columns, kDepth})});
  }
  return rig.Prepare(
      ops::kNarrowMatMul(
          {.matrix = {kDepth, true, format.block, format.bits, true},
           .rounds = format.sequence != kFloats}),
      {a, Bytes(DType::kUint8, {columns, kDepth * format.bits / 8}, 127),
       Floats(DType::kFloat32, {columns, kDepth / format.block}),
       Tensor::Scalar<uint8_t>(1)});
}

void Arithmetic(benchmark::State& state, const Format& format) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kColumns = 1024;
  KernelRig rig;
  if (!Prepare(format, kRows, kColumns, rig).ok())
    return state.SkipWithError("failed");
  double fastest = HUGE_VAL;
  for (auto unused : state) {
    fastest = std::min(fastest, SecondsOf([&] { rig.Run().IgnoreError(); }));
  }
  const double speed = kRows * kColumns * kDepth / fastest;
  state.counters["GMACs"] = speed / 1e9;
  state.counters["of_ceiling"] = speed / Ceiling(format.sequence);
}

void Memory(benchmark::State& state, const Format& format) {
  const int64_t columns = kBeyondCaches / BytesOfColumn(format);
  KernelRig rig;
  if (!Prepare(format, state.range(0), columns, rig).ok())
    return state.SkipWithError("failed");
  Tensor plain = AllocateInHugePages(DType::kUint8, {kBeyondCaches}).value();
  std::fill_n(plain.mutable_data<char>(), kBeyondCaches, 1);
  double multiplying = HUGE_VAL;
  double reading = HUGE_VAL;
  for (auto unused : state) {
    multiplying =
        std::min(multiplying, SecondsOf([&] { rig.Run().IgnoreError(); }));
    reading = std::min(
        reading, SecondsOf([&] {
          benchmark::DoNotOptimize(std::memchr(plain.data(), 0, kBeyondCaches));
        }));
  }
  state.counters["GB/s"] = kBeyondCaches / multiplying / 1e9;
  state.counters["of_memory"] = {reading / multiplying,
                                 benchmark::Counter::kAvgThreads};
}

const bool kRegistered = [] {
  for (const Format& format : kFormats) {
    const std::string name =
        absl::StrCat("Narrow/", simd::ChosenTiles().name, "/", format.name);
    benchmark::RegisterBenchmark((name + "/rows:64").c_str(), Arithmetic,
                                 format)
        ->Unit(benchmark::kMicrosecond);
    benchmark::RegisterBenchmark(name.c_str(), Memory, format)
        ->ArgName("rows")
        ->Arg(1)
        ->Arg(4)
        ->ThreadRange(1, 2)
        ->Iterations(8)
        ->Unit(benchmark::kMillisecond);
  }
  return true;
}();

}  // namespace
}  // namespace sluice
#endif
