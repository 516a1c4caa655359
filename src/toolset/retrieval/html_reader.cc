#include <libxml/HTMLparser.h>
#include <re2/re2.h>

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "src/base/files.h"
#include "src/base/status.h"
#include "src/text/utf8.h"
#include "src/toolset/retrieval/readers.h"

namespace repartee::retrieval {
namespace {

// The parser looks through every open element for each end tag.
constexpr int kMaxDepth = 2048;

using Tags = std::set<std::string_view>;

// Text that a style or `hidden` hides is kept, since that is how pages fold their answers away.
const Tags kUnread = {"iframe", "nav", "noscript", "script", "select", "style", "svg", "template"};
const Tags kHeadings = {"h1", "h2", "h3", "h4", "h5", "h6"};
// Every other element stands apart from the text around it.
const Tags kWithinWords = {"a",  "abbr", "b",     "big",  "cite",   "code", "del",
                           "em", "font", "i",     "ins",  "kbd",    "mark", "q",
                           "s",  "samp", "small", "span", "strong", "sub",  "time",
                           "tt", "u",    "var",   "wbr"};
const Tags kBlocks = {"address", "article", "aside",   "blockquote", "caption", "dd", "details",
                      "div",     "figure",  "footer",  "header",     "hr",      "li", "main",
                      "p",       "pre",     "section", "table",      "tr"};

const char* Chars(const xmlChar* text) { return text ? reinterpret_cast<const char*>(text) : ""; }

std::string Attribute(const xmlChar** pairs, std::string_view name) {
  for (; pairs != nullptr && pairs[0] != nullptr; pairs += 2) {
    if (Chars(pairs[0]) == name) return Chars(pairs[1]);
  }
  return "";
}

// Collects what a page shows, from the parser's events.
class Page {
 public:
  struct Block {
    bool is_heading;
    std::string text;
  };

  void Start(std::string_view tag, const xmlChar** attributes) {
    ++depth;
    if (unread_from_ > 0) return;
    if (kUnread.contains(tag) || Attribute(attributes, "role") == "navigation") {
      unread_from_ = depth;
    } else if (tag == "link" && absl::EqualsIgnoreCase(Attribute(attributes, "rel"), "canonical")) {
      SetUrl(Attribute(attributes, "href"));
    } else if (tag == "title" || kHeadings.contains(tag)) {
      EndBlock(false);
      in_heading_ = true;
    } else if (tag == "td" || tag == "th") {
      if (!TrimLeadingSpace(text_).empty()) text_ += " | ";
    } else if (tag == "sup") {
      text_ += '^';  // Or 10 squared would read as 102.
    } else {
      Boundary(tag);
    }
  }

  void End(std::string_view tag) {
    if (unread_from_ > 0) {
      if (unread_from_ == depth) unread_from_ = 0;
    } else if (tag == "title") {
      if (title.empty()) title = CleanText(text_);
      text_.clear();
      in_heading_ = false;
    } else if (kHeadings.contains(tag)) {
      EndBlock(true);
      in_heading_ = false;
    } else {
      Boundary(tag);
    }
    --depth;
  }

  void Text(std::string_view text) {
    if (unread_from_ == 0) text_ += text;
  }

  // Browsers note where they saved a page from.
  void Comment(const char* text) {
    static const LazyRE2 kSavedFrom = {R"( *saved from url=\(\d+\)(\S+) *)"};
    if (std::string source; RE2::FullMatch(text, *kSavedFrom, &source)) SetUrl(source);
  }

  void EndBlock(bool is_heading) {
    std::string text = CleanText(std::exchange(text_, ""));
    if (!text.empty()) blocks.push_back({is_heading, std::move(text)});
  }

  int depth = 0;
  std::string title;
  std::string url;
  std::vector<Block> blocks;

 private:
  void Boundary(std::string_view tag) {
    if (kBlocks.contains(tag) && !in_heading_) EndBlock(false);
    if (!kWithinWords.contains(tag) && tag != "sup") text_ += ' ';
  }

  void SetUrl(const std::string& address) {
    if (address.starts_with("https://") || address.starts_with("http://")) url = address;
  }

  int unread_from_ = 0;  // The depth of the outermost open element that is not read.
  bool in_heading_ = false;
  std::string text_;
};

Page& PageOf(void* parser) {
  return *static_cast<Page*>(static_cast<htmlParserCtxt*>(parser)->_private);
}

absl::StatusOr<Page> Parse(const std::string& bytes) {
  // Valid UTF-8 is taken as that, since editors convert a page and leave its declaration.
  const bool utf8 = IsValidUtf8(bytes);
  if (utf8 && bytes.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError("found a NUL byte; save the file as UTF-8 text");
  }
  xmlInitParser();
  const std::unique_ptr<htmlParserCtxt, decltype(&htmlFreeParserCtxt)> parser(htmlNewParserCtxt(),
                                                                              htmlFreeParserCtxt);
  Page page;
  parser->_private = &page;
  htmlSAXHandler& events = *parser->sax = {};
  events.startElement = [](void* self, const xmlChar* tag, const xmlChar** attributes) {
    PageOf(self).Start(Chars(tag), attributes);
    if (PageOf(self).depth > kMaxDepth) xmlStopParser(static_cast<htmlParserCtxt*>(self));
  };
  events.endElement = [](void* self, const xmlChar* tag) {
    if (PageOf(self).depth <= kMaxDepth) PageOf(self).End(Chars(tag));
  };
  events.characters = events.ignorableWhitespace = [](void* self, const xmlChar* text, int size) {
    PageOf(self).Text({Chars(text), static_cast<size_t>(size)});
  };
  events.comment = [](void* self, const xmlChar* text) { PageOf(self).Comment(Chars(text)); };
  const size_t start = bytes.starts_with("\uFEFF") ? 3 : 0;
  xmlFreeDoc(htmlCtxtReadMemory(
      parser.get(), bytes.data() + start, bytes.size() - start, nullptr, utf8 ? "UTF-8" : nullptr,
      HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING | HTML_PARSE_NONET |
          XML_PARSE_HUGE | (utf8 ? HTML_PARSE_IGNORE_ENC : 0)));
  if (page.depth > kMaxDepth) {
    return absl::OutOfRangeError(absl::StrCat("elements are nested over ", kMaxDepth, " deep"));
  }
  page.EndBlock(false);
  return page;
}

// Each heading starts a section, titled "Document: Heading".
absl::Status AddPage(const Page& page, const Reading& file, PassageSplitter& out) {
  const std::string title(TruncateUtf8(page.title.empty() ? file.title : page.title,
                                       PassageSplitter::kMaxTitleBytes / 2));
  const std::string& url = page.url.empty() ? file.url : page.url;
  RETURN_IF_ERROR(out.StartSection("", title, url));
  for (const auto& [is_heading, text] : page.blocks) {
    if (is_heading) {
      const bool said = title.starts_with(text);
      RETURN_IF_ERROR(out.StartSection("", said ? title : absl::StrCat(title, ": ", text), url));
    } else {
      RETURN_IF_ERROR(out.AddText(text));
      RETURN_IF_ERROR(out.EndParagraph());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadHtml(Reading& file, PassageSplitter& out) {
  RETURN_IF_ERROR(CheckDocumentSize(file));
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file.path));
  const absl::StatusOr<Page> page = Parse(bytes);
  return Annotate(file.path.string(), page.ok() ? AddPage(*page, file, out) : page.status());
}

}  // namespace repartee::retrieval
