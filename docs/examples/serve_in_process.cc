// Serves a repository inside this process and sends one request to its model
// "speller". New versions are swapped in for as long as the repository is open.

#include <absl/time/clock.h>
#include <sluice/serving.h>

#include <future>
#include <iostream>

int main(int argc, char** argv) {
  const sluice::Engine engine;
  const auto repository =
      sluice::Repository::Open(engine, argc > 1 ? argv[1] : "models");
  if (!repository.ok()) return std::cerr << repository.status() << "\n", 1;
  const auto speller = repository->Find("speller");
  if (!speller.ok()) return std::cerr << speller.status() << "\n", 1;

  auto answer =
      std::make_shared<std::promise<absl::StatusOr<sluice::Response>>>();
  auto future = answer->get_future();
  speller->RunAsync(
      {.inputs = {{"digits", sluice::Tensor::Vector<int>({4, 2})}},
       .deadline = absl::Now() + absl::Seconds(10)},
      [answer](absl::StatusOr<sluice::Response> response) {
        answer->set_value(std::move(response));
      });

  const absl::StatusOr<sluice::Response> response = future.get();
  if (!response.ok()) return std::cerr << response.status() << "\n", 1;
  std::cout << "version " << response->version << ": "
            << response->outputs[0].tensor.values<std::string>()[0] << "\n";
}
