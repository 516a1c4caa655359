// Small plots as inline SVG. All text is escaped here.
#pragma once

#include <string>
#include <vector>

#include "src/evaluation/statistics.h"

namespace repartee::evaluation {

// `text` as the content of an element, or as a quoted attribute.
std::string EscapeHtml(const std::string& text);

struct Series {
  enum Style { kLine, kArea, kGuide };

  std::string name;  // For the legend. Empty for none.
  std::string colour;
  std::vector<Point> points;
  Style style = kLine;
  std::vector<double> sizes;  // Of a dot on each point, from 0 to 1. Empty for no dots.
};

// Both axes start at 0, and x ends at 1.
struct Plot {
  std::string title;
  std::string x_title;
  std::string y_title;
  double y_end = 1;
  std::vector<Series> series;
};

// A <figure> element.
std::string PlotAsHtml(const Plot& plot);

}  // namespace repartee::evaluation
