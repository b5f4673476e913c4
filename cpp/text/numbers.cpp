#include "text/numbers.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

#if defined(__APPLE__)
#include <xlocale.h>
#endif

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool ends_word(const char* at, const char* end) {
  return at == end || is_blank(*at) || is_line_end(*at) || *at == '#';
}

struct Digits {
  std::uint32_t value;
  int count;
};

// The digits, at most eight, with which eight readable bytes begin. There is no branch on their
// number, which varies from word to word and so cannot be predicted.
Digits leading_digits(const char* at) {
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t bytes;
  std::memcpy(&bytes, at, sizeof bytes);
  bytes ^= '0' * kEachByte;
  // A digit is now below 10, and adding 118 to any other byte sets its top bit or finds it set.
  const int count = std::countr_zero(((bytes + 118 * kEachByte) | bytes) & 128 * kEachByte) / 8;
  if (count == 0) return {0, 0};
  // Pad with leading zeros, then join neighbours into numbers of two, four and eight digits.
  bytes <<= 64 - 8 * count;
  bytes = (10 * bytes + (bytes >> 8)) & 0x00FF00FF00FF00FF;
  bytes = (100 * bytes + (bytes >> 16)) & 0x0000FFFF0000FFFF;
  return {std::uint32_t(10000 * bytes + (bytes >> 32)), count};
}

// The short cuts read ahead by at most a sign, two runs of digits and a point.
bool allows_short_cut(const char* at, const char* end) {
  return std::endian::native == std::endian::little && end - at > 18;
}

// Each parser returns the end of the word, or null if the word is not of its kind.

const char* parse_any_real(const char* at, const char* end, double& value) {
  if (*at == '+' && at + 1 < end && at[1] != '-') ++at;
#if defined(_LIBCPP_VERSION)
  // Its from_chars reads no reals before macOS 26. strtod also takes hexadecimal and leading space.
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const char* next = at;
  while (!ends_word(next, end)) ++next;
  const std::string word(at, next);
  char* stop = nullptr;
  errno = 0;
  value = strtod_l(word.c_str(), &stop, c_locale);
  const bool in_range = errno != ERANGE || (value != 0 && std::isfinite(value));
  const bool decimal = word[0] != '+' && word.find_first_of("xX\v\f") == word.npos;
  return !word.empty() && stop == word.c_str() + word.size() && in_range && decimal ? next
                                                                                    : nullptr;
#else
  const auto [next, error] = std::from_chars(at, end, value);
  return error == std::errc() && ends_word(next, end) ? next : nullptr;
#endif
}

const char* parse(const char* at, const char* end, double& value) {
  if (allows_short_cut(at, end)) {
    static constexpr double kPowers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
    const bool negative = *at == '-';
    const Digits whole = leading_digits(at + negative);
    const char* next = at + negative + whole.count;
    const Digits fraction = *next == '.' ? leading_digits(++next) : Digits{0, 0};
    next += fraction.count;
    // Up to 15 digits and the power of ten are exact, so the one division rounds correctly.
    if (whole.count > 0 && whole.count < 8 && ends_word(next, end)) {
      const double scale = kPowers[fraction.count];
      value = std::copysign((whole.value * scale + fraction.value) / scale, 0.5 - negative);
      return next;
    }
  }
  return parse_any_real(at, end, value);
}

const char* parse(const char* at, const char* end, std::int32_t& value) {
  if (allows_short_cut(at, end)) {
    const Digits digits = leading_digits(at);
    value = digits.value;
    if (ends_word(at + digits.count, end)) return at + digits.count;
  }
  double real = 0;
  const char* const next = parse_any_real(at, end, real);
  if (real != std::floor(real) || std::abs(real) > std::numeric_limits<std::int32_t>::max()) {
    return nullptr;
  }
  value = std::int32_t(real);
  return next;
}

template <class Number>
const char* parse_keyword(const char* at, const char* end, std::span<const std::string> keywords,
                          Number& value) {
  const char* next = at;
  while (!ends_word(next, end)) ++next;
  const auto found = std::ranges::find(keywords, std::string_view(at, next));
  value = Number(found - keywords.begin());
  return found == keywords.end() ? nullptr : next;
}

}  // namespace

template <class Number>
Scan scan_numbers(std::string_view text, std::span<const std::string> keywords,
                  std::span<Number> values) {
  Scan scan;
  const char* at = text.data();
  const char* const end = at + text.size();
  std::size_t count = 0;
  std::int32_t width = 0;
  Heed heed;
  while (at < end) {
    if (is_blank(*at)) {
      ++at;
    } else if (is_line_end(*at)) {
      at += *at == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
      scan.widths.push_back(width);
      width = 0;
      heed();
    } else if (*at == '#') {
      at = std::find_if(at, end, is_line_end);
    } else {
      const char* const next = width == 0 && !keywords.empty()
                                   ? parse_keyword(at, end, keywords, values[count])
                                   : parse(at, end, values[count]);
      if (next == nullptr) {
        scan.bad_word = at - text.data();
        return scan;
      }
      at = next + (next < end && *next == ' ');
      ++count;
      ++width;
    }
  }
  scan.widths.push_back(width);
  scan.count = count;
  return scan;
}

template Scan scan_numbers(std::string_view, std::span<const std::string>, std::span<double>);
template Scan scan_numbers(std::string_view, std::span<const std::string>, std::span<std::int32_t>);

}  // namespace cardiobayes
