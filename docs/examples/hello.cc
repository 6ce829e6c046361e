#include <sluice/sluice.h>

#include <iostream>

int main() {
  auto model = sluice::Engine().Load("docs/examples/speller/speller.pb");
  if (!model.ok()) return std::cerr << model.status() << "\n", 1;
  const int digits[] = {1, 9, 8, 4};
  auto out = model->Run({{"digits", sluice::Tensor::View(digits, {4})}}, {});
  if (!out.ok()) return std::cerr << out.status() << "\n", 1;
  std::cout << (*out)[0].values<std::string>()[0] << "\n";
}
