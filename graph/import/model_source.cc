#include "graph/import/model_source.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sluice {
namespace {

// Levenshtein distance, blind to case.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same =
          absl::ascii_tolower(from) == absl::ascii_tolower(b[j - 1]);
      const size_t best =
          std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::vector<std::string> NearNames(absl::string_view name,
                                   absl::Span<const std::string> known) {
  constexpr size_t kMostSuggestions = 3;
  constexpr size_t kLongestCompared = 256;
  if (name.size() > kLongestCompared) return {};
  const size_t tolerance = std::clamp<size_t>(name.size() / 3, 2, 6);
  const std::string suffix = absl::StrCat("/", name);
  std::vector<std::pair<size_t, std::string>> near;
  for (const std::string& candidate : known) {
    if (candidate.ends_with(suffix)) {
      near.emplace_back(1, candidate);
    } else if (candidate.size() <= name.size() + tolerance) {
      const size_t distance = EditDistance(name, candidate);
      if (distance <= tolerance) near.emplace_back(distance, candidate);
    }
  }
  std::ranges::sort(near);
  near.resize(std::min(near.size(), kMostSuggestions));
  std::vector<std::string> names;
  for (auto& [distance, candidate] : near)
    names.push_back(std::move(candidate));
  return names;
}

}  // namespace

absl::Status UnknownName(absl::string_view kind, absl::string_view name,
                         absl::Span<const std::string> known) {
  constexpr size_t kMostListed = 10;
  std::string message = absl::StrCat("no ", kind, " named '", name, "'");
  if (const auto near = NearNames(name, known); !near.empty()) {
    absl::StrAppend(&message, "; did you mean '", absl::StrJoin(near, "' or '"),
                    "'?");
  } else if (!known.empty() && known.size() <= kMostListed) {
    absl::StrAppend(&message, "; the model has '", absl::StrJoin(known, "', '"),
                    "'");
  }
  return absl::NotFoundError(message);
}

}  // namespace sluice
