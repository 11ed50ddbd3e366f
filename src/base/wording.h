#pragma once

// The parts of a message that each language words in its own way: shapes, positions and names.
//
// These functions give marked text, which travels inside an Error as any other does, to other ranks
// too. The C shell words it once the caller has said which language it speaks.

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace kr {

// A shape in row-major order, whose extents may be letters: {"M", "3"}.
std::string shape_text(std::span<const std::string> extents);
inline std::string shape_text(std::initializer_list<std::string> extents) {
  return shape_text(std::span(extents.begin(), extents.size()));
}

// The position of an element, counted from 0, in an array of these extents.
std::string place_text(std::span<const int64_t> index, std::span<const int64_t> extents);

// The number of a point, a column or an input, counted from 0.
std::string numbered(int64_t index);

// The number of one of `ndim` axes, counted from 0 in row-major order.
std::string axis_number(int axis, int ndim);

// What follows the name of an array for one entry of it, and for one point of it. Ranges know their
// own base, so `number` is shown as it is.
std::string entry_suffix(int64_t number);
std::string point_suffix(int64_t number);

// The name of an argument, a variable or an option, which the caller may know by another.
std::string named(std::string_view name);

// Plain words that depend on how the caller counts, or on whether its points are rows or columns.
std::string either_base(std::string_view from_0, std::string_view from_1);
std::string either_order(std::string_view in_rows, std::string_view in_columns);

// Replaces the marks. `language` and `names` are those of kr_error_reword.
std::string worded(std::string_view marked, int32_t language = 0, std::string_view names = {});

// Whether a message has anything for `worded` to replace.
bool has_marks(std::string_view message);

}  // namespace kr
