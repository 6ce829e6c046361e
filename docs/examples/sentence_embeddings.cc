// Computes sentence embeddings with a BERT-like ONNX model, such as
// Xenova/all-MiniLM-L6-v2. Each argument after the model is one sentence's
// token ids, and each line of output is one embedding of length 1:
//
//   sentence_embeddings model.onnx "101 7592 2088 102" "101 7632 102"

#include <sluice/sluice.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <numeric>
#include <sstream>
#include <vector>

using Sentence = std::vector<int64_t>;

// Returns float32[sentences, tokens, features].
absl::StatusOr<sluice::Tensor> Encode(const sluice::Model& model,
                                      const std::vector<Sentence>& sentences) {
  const auto rows = std::ssize(sentences);
  const auto columns =
      std::ssize(*std::ranges::max_element(sentences, {}, &Sentence::size));
  std::vector<int64_t> ids(rows * columns);
  std::vector<int64_t> mask(ids.size());
  const std::vector<int64_t> types(ids.size());
  for (int64_t row = 0; row < rows; ++row) {
    std::ranges::copy(sentences[row], ids.begin() + row * columns);
    std::fill_n(mask.begin() + row * columns, sentences[row].size(), 1);
  }
  const auto view = [&](const std::vector<int64_t>& values) {
    return sluice::Tensor::View(values.data(), {rows, columns});
  };
  const auto outputs = model.Run({{"input_ids", view(ids)},
                                  {"attention_mask", view(mask)},
                                  {"token_type_ids", view(types)}},
                                 {"last_hidden_state"});
  if (!outputs.ok()) return outputs.status();
  const sluice::Tensor& states = outputs->front();
  if (states.dtype() != sluice::DType::kFloat32 || states.rank() != 3 ||
      states.dim(0) != rows || states.dim(1) != columns) {
    return absl::InvalidArgumentError("the model gave " + states.TypeString());
  }
  return states;
}

// The mean over a sentence's real tokens, scaled to length 1.
std::vector<float> Pool(const sluice::Tensor& states, size_t row,
                        size_t tokens) {
  std::vector<float> sum(states.dim(2));
  const float* next = states.data<float>() + row * states.dim(1) * sum.size();
  for (size_t token = 0; token < tokens; ++token) {
    for (float& total : sum) total += *next++;
  }
  const float length =
      std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0F));
  for (float& total : sum) total /= length;
  return sum;
}

int main(int argc, char** argv) {
  std::vector<Sentence> sentences;
  bool valid = argc > 2;
  for (int i = 2; i < argc; ++i) {
    std::istringstream words(argv[i]);
    sentences.emplace_back(std::istream_iterator<int64_t>(words),
                           std::istream_iterator<int64_t>());
    valid = valid && words.eof() && !sentences.back().empty();
  }
  if (!valid) {
    std::cerr << "usage: sentence_embeddings MODEL.onnx \"ID ID...\"...\n";
    return 2;
  }

  const sluice::Engine engine;
  const absl::StatusOr<sluice::Model> model = engine.Load(argv[1]);
  const absl::StatusOr<sluice::Tensor> states =
      model.ok() ? Encode(*model, sentences) : model.status();
  if (!states.ok()) {
    std::cerr << states.status().message() << '\n';
    return 1;
  }
  for (size_t row = 0; row < sentences.size(); ++row) {
    std::ranges::copy(Pool(*states, row, sentences[row].size()),
                      std::ostream_iterator<float>(std::cout, " "));
    std::cout << '\n';
  }
}
