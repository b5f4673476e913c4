// libFuzzer's way into the number parser, which must agree with strtod to the bit.
#include "text/numbers.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <type_traits>
#include <utility>

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <class Number>
bool is_readable(const std::string& word, double& value) {
  char* end = nullptr;
  value = std::strtod(word.c_str(), &end);
  // strtod also takes hexadecimal, other blanks, and what overflows or underflows.
  const bool is_decimal = word.find_first_not_of("0123456789+-.eE") == word.npos;
  const bool is_whole = value == std::floor(value) && std::abs(value) < 0x1p31;
  return is_decimal && end == word.data() + word.size() && std::isnormal(value) &&
         (std::is_floating_point_v<Number> || is_whole);
}

template <class Number>
void check(std::string_view text, const std::vector<std::string>& keywords) {
  std::vector<Number> values((text.size() + 1) / 2);  // exactly the room that is promised
  const cardiobayes::Scan scan = cardiobayes::scan_numbers<Number>(text, keywords, values);
  std::size_t count = 0, line = 0;
  std::int32_t width = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_of(" \t\r\n#", at), text.size());
    if (end > at) {
      const std::string word(text.substr(at, end - at));
      const bool is_keyword = width == 0 && !keywords.empty();
      double expected = 0;
      const bool readable = is_readable<Number>(word, expected);
      if (scan.bad_word == at) return require(is_keyword || !readable);
      if (is_keyword) {
        require(keywords.at(std::size_t(values[count])) == word);
      } else {
        require(values[count] == expected || (std::isnan(expected) && std::isnan(values[count])));
      }
      ++count, ++width, at = end;
    } else if (text[at] == '#') {
      at = text.find_first_of("\r\n", at);
    } else {
      if (text[at] == '\r' || text[at] == '\n')
        require(scan.widths.at(line++) == std::exchange(width, 0));
      at += text.substr(at).starts_with("\r\n") ? 2 : 1;
    }
  }
  require(!scan.bad_word && scan.count == count && scan.widths.size() == line + 1);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  for (const auto& keywords : {std::vector<std::string>{}, {"v", "Tt"}}) {
    check<double>({data, size}, keywords);
    check<std::int32_t>({data, size}, keywords);
  }
  return 0;
}
