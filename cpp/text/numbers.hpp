// Reads lines of numbers that blanks separate, in one pass and whatever the locale.
// A line ends in LF, CRLF or CR, and '#' begins a comment. Lines may differ in length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cardiobayes {

struct Scan {
  std::size_t count = 0;                // of the values written
  std::vector<std::int32_t> widths;     // values on each finished line, zero on a blank one
  std::optional<std::size_t> bad_word;  // where the word begins at which the scan gave up
};

// Number is double or std::int32_t; an integer may be spelt as a whole real, as in 1.0e+00.
// If there are `keywords`, each line begins with one, whose value is its place in the list.
// `values` needs room for (text.size() + 1) / 2 numbers.
template <class Number>
Scan scan_numbers(std::string_view text, std::span<const std::string> keywords,
                  std::span<Number> values);

}  // namespace cardiobayes
