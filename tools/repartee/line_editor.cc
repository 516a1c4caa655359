#include "tools/repartee/line_editor.h"

#include <histedit.h>

#include <cerrno>
#include <clocale>
#include <cstdio>

namespace repartee {
namespace {

constexpr int kHistoryLines = 1000;

const char* Prompt(EditLine* /*editor*/) { return "> "; }

EditLine* NewEditor() {
  // Messages are UTF-8 whatever the locale, and in "C" libedit would drop all but ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  return el_init("repartee", stdin, stderr, stderr);
}

}  // namespace

LineEditor::LineEditor() : history_(history_init(), history_end), editor_(NewEditor(), el_end) {
  HistEvent event;
  history(history_.get(), &event, H_SETSIZE, kHistoryLines);
  history(history_.get(), &event, H_SETUNIQUE, 1);
  el_set(editor_.get(), EL_EDITOR, "emacs");
  el_set(editor_.get(), EL_PROMPT, Prompt);
  el_set(editor_.get(), EL_HIST, history, history_.get());
  el_set(editor_.get(), EL_SIGNAL, 1);  // Restores the terminal on a signal, and follows resizes.
  el_set(editor_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_.get(), EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor_.get(), nullptr);
}

std::optional<std::string> LineEditor::ReadLine() {
  int size = 0;
  const char* line = el_gets(editor_.get(), &size);
  if (line == nullptr) {
    const bool interrupted = size < 0 && errno == EINTR;
    std::fputc('\n', stderr);
    if (interrupted) return "";
    return std::nullopt;
  }
  std::string text = line;
  if (text.ends_with('\n')) text.pop_back();
  HistEvent event;
  if (!text.empty()) history(history_.get(), &event, H_ENTER, text.c_str());
  return text;
}

}  // namespace repartee
