#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "runtime/cli/drawings.h"
#include "runtime/cli/text.h"

namespace sluice::cli {
namespace {

using Placements = std::vector<const Inspection::Placement*>;

constexpr int kWidth = 960;
constexpr int kPanelHeight = 400;
constexpr int kPlotLeft = 80;
constexpr int kPlotTop = 36;
constexpr int kPlotWidth = kWidth - kPlotLeft - 20;
constexpr int kPlotHeight = kPanelHeight - kPlotTop - 44;
constexpr int kTicks = 4;
constexpr const char* kFills[] = {"#8fb8e6", "#f5bd7a", "#9bd0a0", "#e9a0a0",
                                  "#c3abdd", "#8fd3d0", "#e6d67f"};

void AppendAxes(size_t bytes, int first_step, int steps, std::string& svg) {
  for (int tick = 0; tick <= kTicks; ++tick) {
    const int y = kPlotHeight - kPlotHeight * tick / kTicks;
    absl::StrAppendFormat(&svg,
                          "<path d='M0 %dH%d' stroke='#ddd'/>"
                          "<text x='-6' y='%d' text-anchor='end'>%s</text>\n",
                          y, kPlotWidth, y + 4,
                          FormatBytes(bytes * tick / kTicks));
  }
  for (int step = 0; step < steps; step += (steps + 9) / 10) {
    absl::StrAppendFormat(
        &svg, "<text x='%.1f' y='%d' text-anchor='middle'>%d</text>\n",
        (step + 0.5) * kPlotWidth / steps, kPlotHeight + 16, first_step + step);
  }
  absl::StrAppendFormat(
      &svg, "<text x='%d' y='%d' text-anchor='middle'>step</text>\n",
      kPlotWidth / 2, kPlotHeight + 32);
}

void AppendArena(const std::string& title, const Placements& placements,
                 std::string& svg) {
  size_t bytes = 1, unshared = 0;
  int first = placements[0]->first_step, last = first;
  for (const auto* tensor : placements) {
    bytes = std::max(bytes, tensor->offset + tensor->bytes);
    unshared += tensor->bytes;
    first = std::min(first, tensor->first_step);
    last = std::max(last, tensor->last_step);
  }
  absl::StrAppendFormat(
      &svg, "<text y='-14' font-size='14'>%s: %d tensors, %s in %s</text>\n",
      title, placements.size(), FormatBytes(unshared), FormatBytes(bytes));
  const int steps = last - first + 1;
  AppendAxes(bytes, first, steps, svg);

  const double x_scale = 1.0 * kPlotWidth / steps;
  const double y_scale = 1.0 * kPlotHeight / bytes;
  for (size_t i = 0; i < placements.size(); ++i) {
    const Inspection::Placement& tensor = *placements[i];
    const double x = (tensor.first_step - first) * x_scale;
    const double y = kPlotHeight - (tensor.offset + tensor.bytes) * y_scale;
    const double width = (tensor.last_step - tensor.first_step + 1) * x_scale;
    const double height = tensor.bytes * y_scale;
    absl::StrAppendFormat(
        &svg,
        "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s' "
        "fill-opacity='.75' stroke='#444' stroke-width='.4'>"
        "<title>%s: %s at offset %d</title></rect>\n",
        x, y, width, height, kFills[i % std::size(kFills)],
        XmlText(tensor.name), FormatBytes(tensor.bytes), tensor.offset);
    // In its last step, a tensor may lie under the one that overwrites it.
    if (height >= 14 && width - x_scale >= 6.0 * tensor.name.size() + 6) {
      absl::StrAppendFormat(
          &svg, "<text x='%.1f' y='%.1f' font-size='10'>%s</text>\n", x + 3,
          y + 11, XmlText(tensor.name));
    }
  }
}

}  // namespace

std::string MemoryMapSvg(const Inspection& inspection) {
  std::map<int, Placements> arenas;
  for (const Inspection::Placement& placement : inspection.placements) {
    arenas[placement.frame].push_back(&placement);
  }
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
      "font-family='sans-serif' font-size='12'>\n"
      "<rect width='100%%' height='100%%' fill='white'/>\n",
      kWidth, arenas.empty() ? 40 : kPanelHeight * arenas.size());
  if (arenas.empty()) {
    svg += "<text x='20' y='24'>No tensor has a place in the arena.</text>\n";
  }
  int64_t top = kPlotTop;
  for (const auto& [frame, placements] : arenas) {
    absl::StrAppendFormat(&svg, "<g transform='translate(%d %d)'>\n", kPlotLeft,
                          top);
    AppendArena(frame == 0 ? "Arena"
                           : "One iteration of " +
                                 XmlText(inspection.frames[frame].name),
                placements, svg);
    svg += "</g>\n";
    top += kPanelHeight;
  }
  return svg + "</svg>\n";
}

}  // namespace sluice::cli
