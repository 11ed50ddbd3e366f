#include "formula/source.h"

#include <algorithm>

#include "base/limits.h"

namespace kr {
namespace {

constexpr size_t kLongestQuote = 48;
constexpr size_t kWindowWidth = 96;
constexpr size_t kWindowLead = 32;

// One column per byte, so that the caret lines up and the message is valid UTF-8.
std::string printable(std::string_view text) {
  std::string shown(text);
  for (char& c : shown) {
    if (c == '\t' || c == '\n' || c == '\r') c = ' ';
    if (c < ' ' || c > '~') c = '?';
  }
  return shown;
}

}  // namespace

Source::Source(std::string_view text, std::string_view label) : text_(text), label_(label) {
  if (std::ssize(text) > kMaxFormulaBytes) {
    fail(KR_ERR_LIMIT, "the text of the ", label, " has ", text.size(),
         " bytes, above the limit of ", kMaxFormulaBytes, " (1 MiB)");
  }
}

std::string Source::quote(Span span) const {
  const size_t length = span.end - span.begin;
  return cat(printable(text_.substr(span.begin, std::min(length, kLongestQuote))),
             length > kLongestQuote ? "..." : "");
}

void Source::raise(kr_status status, Span span, const std::string& message) const {
  const size_t line_begin = text_.substr(0, span.begin).rfind('\n') + 1;  // npos + 1 is 0
  const size_t line_end = std::min(text_.find('\n', span.begin), text_.size());
  size_t begin = line_begin;
  if (line_end - line_begin > kWindowWidth && span.begin - line_begin > kWindowLead) {
    begin = span.begin - kWindowLead;
  }
  const size_t end = std::min(line_end, begin + kWindowWidth);
  const std::string_view lead = begin > line_begin ? "  ..." : "  ";
  const size_t marked = std::max<size_t>(std::min(span.end, end) - span.begin, 1);
  fail(status, label_ == "formula" ? "" : cat("in ", label_, ": "), message, '\n', lead,
       printable(text_.substr(begin, end - begin)), end < line_end ? "...\n" : "\n",
       std::string(lead.size() + span.begin - begin, ' '), '^', std::string(marked - 1, '~'));
}

}  // namespace kr
