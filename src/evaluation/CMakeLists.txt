repartee_library(evaluation
  SOURCES
    plots.cc
    rated_turns.cc
    report.cc
    report_html.cc
    report_json.cc
    report_text.cc
    statistics.cc
  DEPS repartee_jobs)
