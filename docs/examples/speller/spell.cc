// The demo: a recurrent network spells out numbers, a character at a time, in a
// loop that ends when the network writes a full stop. train.py made the model.

#include <sluice/sluice.h>

#include <chrono>
#include <cstdio>
#include <string_view>
#include <vector>

absl::Status Spell(const sluice::Callable& speller, const char* number) {
  std::vector<int32_t> digits;
  for (const char c : std::string_view(number)) digits.push_back(c - '0');
  const sluice::Tensor input =
      sluice::Tensor::View(digits.data(), {std::ssize(digits)});

  // The first run compiles the model; the second is timed.
  sluice::Tensor text;
  if (absl::Status status = speller.Run({input}, {&text, 1}); !status.ok()) {
    return status;
  }
  const auto start = std::chrono::steady_clock::now();
  if (absl::Status status = speller.Run({input}, {&text, 1}); !status.ok()) {
    return status;
  }
  const std::chrono::duration<double, std::micro> time =
      std::chrono::steady_clock::now() - start;
  std::printf("%4s  %-50s %4.0f us\n", number,
              text.values<std::string>()[0].c_str(), time.count());
  return absl::OkStatus();
}

absl::Status SpellAll(const char* path, absl::Span<char*> numbers) {
  const absl::StatusOr<sluice::Model> model = sluice::Engine().Load(path);
  if (!model.ok()) return model.status();
  const absl::StatusOr<sluice::Callable> speller =
      model->Prepare({"digits"}, {"text"});
  if (!speller.ok()) return speller.status();

  for (const std::string_view number : numbers) {
    if (number.empty() || number.size() > 4 ||
        number.find_first_not_of("0123456789") != number.npos) {
      return absl::InvalidArgumentError("the model knows 0 to 9999 only");
    }
    if (absl::Status status = Spell(*speller, number.data()); !status.ok()) {
      return status;
    }
  }
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: spell speller.pb NUMBER...\n");
    return 2;
  }
  const absl::Status status =
      SpellAll(argv[1], absl::MakeSpan(argv + 2, argv + argc));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
