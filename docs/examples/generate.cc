// Greedy decoding from token ids to token ids, through a stream.
//
//   generate MODEL.onnx COUNT TOKEN...
//
// The model is a decoder as Optimum exports it, with its past.

#include <sluice/sluice.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 4) return std::cerr << "generate MODEL.onnx COUNT TOKEN...\n", 2;
  const auto model = sluice::Engine().Load(argv[1]);
  const auto stream = model.ok() ? model->NewStream() : model.status();
  if (!stream.ok()) return std::cerr << stream.status() << "\n", 1;

  std::vector<int64_t> tokens;
  for (int i = 3; i < argc; ++i) tokens.push_back(std::atoll(argv[i]));
  int64_t length = 0;
  for (int left = std::atoi(argv[2]); left > 0; --left) {
    const auto count = static_cast<int64_t>(tokens.size());
    std::vector<int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), length);
    length += count;
    const std::vector<int64_t> mask(length, 1);
    const auto outputs = stream->Run(
        {{"input_ids", sluice::Tensor::View(tokens.data(), {1, count})},
         {"position_ids", sluice::Tensor::View(positions.data(), {1, count})},
         {"attention_mask", sluice::Tensor::View(mask.data(), {1, length})}});
    if (!outputs.ok()) return std::cerr << outputs.status() << "\n", 1;

    const sluice::Tensor& logits = outputs->front().tensor;
    const auto last = logits.values<float>().last(logits.dim(2));
    tokens = {std::max_element(last.begin(), last.end()) - last.begin()};
    std::cout << tokens[0] << (left > 1 ? " " : "\n") << std::flush;
  }
}
