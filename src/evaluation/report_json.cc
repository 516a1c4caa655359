#include <cmath>
#include <nlohmann/json.hpp>

#include "src/evaluation/report.h"

namespace repartee::evaluation {
namespace {

// It writes an undefined number as null.
using Json = nlohmann::ordered_json;

constexpr int kReportFormat = 1;

Json JsonOf(const Comparison& comparison) {
  Json fields = {{"positives", comparison.positives},
                 {"negatives", comparison.negatives},
                 {"same_length_pairs", comparison.same_length_pairs},
                 {"groups", comparison.groups}};
  for (const Measure& measure : comparison.measures) {
    for (size_t p = 0; p < kPredictors.size(); ++p) {
      const auto& [value, low, high] = measure.estimates[p];
      if (std::isnan(value)) continue;
      fields[measure.name][kPredictors[p]] = {{"value", value}, {"low", low}, {"high", high}};
    }
  }
  return fields;
}

}  // namespace

std::string ReportAsJson(const Report& report) {
  const Setup& setup = report.setup;
  Json fields = {{"format", kReportFormat},
                 {"input", setup.input},
                 {"discriminator", setup.Setting("discriminator")},
                 {"settings", setup.provenance ? Json(setup.provenance->settings) : Json::object()},
                 {"safety_threshold", setup.safety_threshold.value_or(kUndefined)},
                 {"rows", report.rows},
                 {"rows_in_input", setup.rows_in_input},
                 {"bad_rows", setup.bad_rows},
                 {"unscored_rows", report.unscored_rows},
                 {"units", report.units},
                 {"resamples", setup.resamples},
                 {"seed", std::to_string(setup.seed)}};
  for (const AttributeReport& attribute : report.attributes) {
    Json measures = JsonOf(attribute.all);
    for (const CalibrationBin& bin : attribute.calibration) {
      measures["calibration"].push_back({{"rows", std::llround(bin.rows)},
                                         {"mean_score", bin.mean_value},
                                         {"mean_label", bin.mean_label}});
    }
    measures["kinds"] = Json::object();
    for (const Comparison& kind : attribute.kinds) measures["kinds"][kind.kind] = JsonOf(kind);
    fields["attributes"][attribute.name] = std::move(measures);
  }
  // A file's name need not be UTF-8.
  return fields.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace repartee::evaluation
