#include <cmark.h>
#include <re2/re2.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/retrieval/readers.h"

namespace repartee::retrieval {
namespace {

// Removes a YAML header from `text` and returns the title in it, if any.
std::string TakeFrontMatter(std::string& text) {
  static const LazyRE2 kHeader = {R"(\s*--- *\n([\w-]+:(?s:.*?)\n)--- *\n)"};
  static const LazyRE2 kTitle = {R"((?im)^title: *["']?(.*?)["']? *$)"};
  re2::StringPiece rest = text;
  std::string header;
  std::string title;
  if (RE2::Consume(&rest, *kHeader, &header)) {
    RE2::PartialMatch(header, *kTitle, &title);
    text.erase(0, text.size() - rest.size());
  }
  return std::string(TruncateUtf8(title, PassageSplitter::kMaxTitleBytes));
}

// What a node shows by itself, without its children.
std::string VisibleText(cmark_node* node) {
  static const LazyRE2 kMarkup = {
      R"((?is)<!--.*?(?:-->|$)|<(?:script|style)\b.*?(?:</(?:script|style)>|$)|<[^<>]*>)"};
  const cmark_node_type type = cmark_node_get_type(node);
  if (type == CMARK_NODE_SOFTBREAK || type == CMARK_NODE_LINEBREAK) return " ";
  const char* literal = cmark_node_get_literal(node);
  std::string text = literal ? literal : "";
  if (type == CMARK_NODE_HTML_BLOCK || type == CMARK_NODE_HTML_INLINE) {
    RE2::GlobalReplace(&text, *kMarkup, " ");
  }
  return text;
}

// Each heading starts a section, titled "Document: Heading".
absl::Status AddDocument(cmark_node* root, std::string title, const Reading& file,
                         PassageSplitter& out) {
  RETURN_IF_ERROR(out.StartSection("", title.empty() ? file.title : title, file.url));
  const std::unique_ptr<cmark_iter, decltype(&cmark_iter_free)> walk(cmark_iter_new(root),
                                                                     cmark_iter_free);
  std::string block;
  for (cmark_event_type event; (event = cmark_iter_next(walk.get())) != CMARK_EVENT_DONE;) {
    cmark_node* node = cmark_iter_get_node(walk.get());
    const cmark_node_type type = cmark_node_get_type(node);
    const bool leaving = event == CMARK_EVENT_EXIT;
    if (!leaving) block += VisibleText(node);
    if (type == CMARK_NODE_HEADING && leaving) {
      const bool top = cmark_node_get_heading_level(node) == 1;
      if (top) title = TruncateUtf8(block, PassageSplitter::kMaxTitleBytes);
      const std::string& document = title.empty() ? file.title : title;
      RETURN_IF_ERROR(
          out.StartSection("", top ? document : absl::StrCat(document, ": ", block), file.url));
      block.clear();
    } else if ((type == CMARK_NODE_PARAGRAPH && leaving) || type == CMARK_NODE_CODE_BLOCK ||
               type == CMARK_NODE_HTML_BLOCK) {
      RETURN_IF_ERROR(out.AddText(block));
      RETURN_IF_ERROR(out.EndParagraph());
      block.clear();
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadMarkdown(Reading& file, PassageSplitter& out) {
  RETURN_IF_ERROR(CheckDocumentSize(file));
  std::string text;
  RETURN_IF_ERROR(ForEachLine(file, [&](const std::string& line) {
    absl::StrAppend(&text, RepairUtf8(line), "\n");
    return absl::OkStatus();
  }));
  std::string title = TakeFrontMatter(text);
  const std::unique_ptr<cmark_node, decltype(&cmark_node_free)> root(
      cmark_parse_document(text.data(), text.size(), CMARK_OPT_DEFAULT), cmark_node_free);
  return AddDocument(root.get(), std::move(title), file, out);
}

}  // namespace repartee::retrieval
