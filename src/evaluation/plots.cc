#include "src/evaluation/plots.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "src/text/utf8.h"

namespace repartee::evaluation {
namespace {

constexpr double kLeft = 52;
constexpr double kTop = 10;
constexpr double kSide = 250;
constexpr int kSteps = 5;

Point Place(const Point& point, const Plot& plot) {
  return {kLeft + point.x * kSide, kTop + (1 - point.y / plot.y_end) * kSide};
}

std::string Axes(const Plot& plot) {
  std::string svg;
  for (int step = 0; step <= kSteps; ++step) {
    const double share = static_cast<double>(step) / kSteps;
    const auto [x, y] = Place({share, share * plot.y_end}, plot);
    absl::StrAppendFormat(&svg, R"(<path d="M%g %gv%gM%g %gh%g" stroke="#8884"/>)", x, kTop, kSide,
                          kLeft, y, kSide);
    absl::StrAppendFormat(&svg, R"(<text x="%g" y="%g">%g</text>)", x, kTop + kSide + 16, share);
    absl::StrAppendFormat(&svg, R"(<text x="%g" y="%g" text-anchor="end">%g</text>)", kLeft - 6,
                          y + 4, share * plot.y_end);
  }
  absl::StrAppendFormat(&svg, R"(<text x="%g" y="%g">%s</text>)", kLeft + kSide / 2,
                        kTop + kSide + 34, EscapeHtml(plot.x_title));
  absl::StrAppendFormat(&svg, R"svg(<text transform="rotate(-90)" x="%g" y="12">%s</text>)svg",
                        -kTop - kSide / 2, EscapeHtml(plot.y_title));
  return svg;
}

std::string Marks(const Series& series, const Plot& plot) {
  std::string points;
  Point last{-1, -1};
  for (const Point& point : series.points) {
    const Point place = Place(point, plot);
    // A curve of a million rows is no larger than the eye can tell.
    if (std::abs(place.x - last.x) + std::abs(place.y - last.y) < 0.5) continue;
    last = place;
    absl::StrAppendFormat(&points, "%.1f,%.1f ", place.x, place.y);
  }
  const std::string colour = EscapeHtml(series.colour);
  std::string svg = absl::StrFormat(
      R"(<polyline points="%s" stroke="%s" fill="%s" fill-opacity="0.25" %s/>)", points, colour,
      series.style == Series::kArea ? colour : "none",
      series.style == Series::kGuide ? R"(stroke-dasharray="4 4")" : R"(stroke-width="1.6")");
  for (size_t i = 0; i < series.sizes.size(); ++i) {
    const auto [x, y] = Place(series.points[i], plot);
    absl::StrAppendFormat(&svg, R"(<circle cx="%.1f" cy="%.1f" r="%.1f" fill="%s"/>)", x, y,
                          1.5 + 6 * std::sqrt(series.sizes[i]), colour);
  }
  return svg;
}

}  // namespace

std::string EscapeHtml(const std::string& text) {
  return absl::StrReplaceAll(
      RepairUtf8(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string PlotAsHtml(const Plot& plot) {
  std::string html = absl::StrFormat(
      R"(<figure><figcaption>%1$s</figcaption><svg viewBox="0 0 316 302" role="img" )"
      R"(aria-label="%1$s" fill="currentColor" font-size="11" text-anchor="middle">%2$s)",
      EscapeHtml(plot.title), Axes(plot));
  std::string legend;
  for (const Series& series : plot.series) {
    html += Marks(series, plot);
    if (series.name.empty()) continue;
    absl::StrAppendFormat(&legend, R"(<span><b style="color:%s">%s</b> %s</span> )",
                          EscapeHtml(series.colour), series.style == Series::kGuide ? "┅" : "■",
                          EscapeHtml(series.name));
  }
  return absl::StrCat(html, "</svg><p>", legend, "</p></figure>\n");
}

}  // namespace repartee::evaluation
