#include "base/wording.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"

namespace kr {
namespace {

// A mark is kOpen, its kind, its fields with kNext between them, and kClose. No UTF-8 text has
// these bytes. Where a user's malformed text does, whatever is no whole mark is left as it is.
constexpr char kOpen = '\xff';
constexpr char kClose = '\xfe';
constexpr char kNext = '\xfd';

enum class Mark : char {
  Shape = 's',
  Place = 'p',  // the index along each axis, and then the last extent
  Number = 'n',
  Axis = 'a',  // its number, and that in the reverse order
  Entry = 'e',
  Point = 'r',
  Name = 'v',
  Base = 'b',
  Order = 'o'
};

struct Brackets {
  const char* open;
  const char* between;
  const char* close;
};

struct Language {
  int base;
  bool in_columns;
  Brackets shape, place, point;
  const char* vector;  // what the one extent of a vector is called, or null if it is a shape too
};

constexpr Brackets kSquare = {"[", ", ", "]"};
constexpr Brackets kRound = {"(", ", ", ")"};

// In the order of KR_LANGUAGE_*.
constexpr std::array kLanguages = {
    Language{0, false, kSquare, kSquare, kSquare, nullptr},
    Language{1, false, {"", " x ", ""}, kSquare, {"[", "", ", ]"}, "length "},
    Language{1, true, kRound, kSquare, {"[:, ", "", "]"}, "length "},
    Language{1, true, kRound, kRound, {"(:, ", "", ")"}, "size "}};

using Fields = std::vector<std::string>;

std::string mark(Mark kind, std::span<const std::string> fields) {
  std::string text = {kOpen, static_cast<char>(kind)};
  for (const std::string& field : fields) {
    if (&field != fields.data()) text += kNext;
    text += field;
  }
  return text + kClose;
}

Fields split_fields(std::string_view text, char separator) {
  Fields fields;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    fields.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return fields;
}

// Plain text, and the mark that follows it unless the message ends.
struct Piece {
  std::string_view text;
  Mark kind{};
  Fields fields;
};

bool is_whole(Mark kind, const Fields& fields) {
  const bool numbers = std::ranges::all_of(
      fields, [](const std::string& field) { return parse_number<int64_t>(field).has_value(); });
  switch (kind) {
    case Mark::Shape: return true;
    case Mark::Place: return numbers && !fields.empty();
    case Mark::Number:
    case Mark::Entry:
    case Mark::Point: return numbers && fields.size() == 1;
    case Mark::Axis: return numbers && fields.size() == 2;
    case Mark::Name: return fields.size() <= 1;
    case Mark::Base:
    case Mark::Order: return fields.size() == 2;
  }
  return false;
}

std::vector<Piece> pieces_of(std::string_view message) {
  std::vector<Piece> pieces;
  size_t begin = 0;
  for (size_t close = message.find(kClose); close != std::string_view::npos;
       close = message.find(kClose, close + 1)) {
    const size_t open = message.substr(begin, close - begin).rfind(kOpen);
    if (open == std::string_view::npos || begin + open + 2 > close) continue;
    const size_t first = begin + open + 2;
    const auto kind = static_cast<Mark>(message[first - 1]);
    Fields fields = split_fields(message.substr(first, close - first), kNext);
    if (!is_whole(kind, fields)) continue;
    pieces.push_back({message.substr(begin, open), kind, std::move(fields)});
    begin = close + 1;
  }
  pieces.push_back({message.substr(begin), {}, {}});
  return pieces;
}

class Writer {
 public:
  Writer(const Language& language, std::string_view names)
      : language_(language), names_(split_fields(names, ',')) {}

  std::string write(std::string_view message) {
    std::vector<Piece> pieces = pieces_of(message);
    // Bindings pass a vector as one column. It must not read like a true vector that it is compared
    // with.
    hides_one_column_ = language_.vector != nullptr && std::ranges::none_of(pieces, [](auto& p) {
                          return p.kind == Mark::Shape && p.fields.size() == 1;
                        });
    for (Piece& piece : pieces) {
      text_ += piece.text;
      write(piece.kind, piece.fields);
    }
    return text_;
  }

 private:
  void write(Mark kind, Fields& fields) {
    if (kind == Mark::Shape) return write_shape(fields);
    if (fields.empty()) return;
    switch (kind) {
      case Mark::Place: return write_place(fields);
      case Mark::Number: text_ += counted(fields[0]); return;
      case Mark::Axis:
        text_ += counted(language_.in_columns ? fields.back() : fields.front());
        return;
      case Mark::Entry: return write_list(language_.place, fields);
      case Mark::Point: return write_list(language_.point, fields);
      case Mark::Name: text_ += renamed(fields[0]); return;
      case Mark::Base: text_ += language_.base == 0 ? fields.front() : fields.back(); return;
      case Mark::Order: text_ += language_.in_columns ? fields.back() : fields.front(); return;
      case Mark::Shape: return;
    }
  }

  void write_shape(Fields& extents) {
    constexpr std::string_view kNoun = "shape ";
    const bool is_column = hides_one_column_ && extents.size() == 2 && extents[1] == "1";
    if (language_.vector != nullptr && (extents.size() == 1 || is_column) &&
        text_.ends_with(kNoun)) {
      text_.replace(text_.size() - kNoun.size(), kNoun.size(), language_.vector + extents[0]);
    } else {
      write_list(extents.empty() && language_.base == 1 ? kRound : language_.shape, extents);
    }
  }

  void write_place(Fields& index) {
    const bool is_column = index.size() == 3 && index.back() == "1";
    index.resize(is_column && language_.vector != nullptr ? 1 : index.size() - 1);
    for (std::string& along : index) along = counted(along);
    write_list(language_.place, index);
    if (language_.base == 0) text_ += " (counted from 0)";
  }

  void write_list(const Brackets& brackets, Fields& items) {
    if (language_.in_columns) std::ranges::reverse(items);
    text_ += brackets.open;
    for (size_t k = 0; k < items.size(); ++k) text_ += cat(k > 0 ? brackets.between : "", items[k]);
    text_ += brackets.close;
  }

  std::string counted(const std::string& from_0) const {
    const auto index = parse_number<int64_t>(from_0);
    return index && *index < INT64_MAX ? cat(*index + language_.base) : from_0;
  }

  std::string renamed(const std::string& name) const {
    for (const std::string& pair : names_) {
      if (pair.starts_with(name + '=')) return pair.substr(name.size() + 1);
    }
    return name;
  }

  const Language& language_;
  Fields names_;
  bool hides_one_column_ = false;
  std::string text_;
};

}  // namespace

std::string shape_text(std::span<const std::string> extents) { return mark(Mark::Shape, extents); }

std::string place_text(std::span<const int64_t> index, std::span<const int64_t> extents) {
  Fields fields;
  for (const int64_t along : index) fields.push_back(cat(along));
  fields.push_back(cat(extents.empty() ? 0 : extents.back()));
  return mark(Mark::Place, fields);
}

std::string numbered(int64_t index) { return mark(Mark::Number, Fields{cat(index)}); }
std::string entry_suffix(int64_t number) { return mark(Mark::Entry, Fields{cat(number)}); }
std::string point_suffix(int64_t number) { return mark(Mark::Point, Fields{cat(number)}); }
std::string named(std::string_view name) { return mark(Mark::Name, Fields{cat(name)}); }

std::string axis_number(int axis, int ndim) {
  return mark(Mark::Axis, Fields{cat(axis), cat(ndim - 1 - axis)});
}

std::string either_base(std::string_view from_0, std::string_view from_1) {
  return mark(Mark::Base, Fields{cat(from_0), cat(from_1)});
}

std::string either_order(std::string_view in_rows, std::string_view in_columns) {
  return mark(Mark::Order, Fields{cat(in_rows), cat(in_columns)});
}

std::string worded(std::string_view marked, int32_t language, std::string_view names) {
  const bool known = language >= 0 && language < std::ssize(kLanguages);
  return Writer(kLanguages[known ? language : 0], names).write(marked);
}

bool has_marks(std::string_view message) { return message.find(kOpen) != std::string_view::npos; }

}  // namespace kr
