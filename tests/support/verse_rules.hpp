// The rules of regulated verse as a textbook states them, for a few characters whose sounds are listed here.
#pragma once

#include <utf8.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

namespace tinylm::test::verse {

/// Each rhymes by Pingshui and in Mandarin. 先 and 删 rhyme with each other only in Mandarin.
inline const std::vector<std::u32string> rhymes = {U"天年前烟边船田泉千", U"山关颜湾攀斑", U"楼秋流舟愁游",
                                                   U"明清声城情生", U"花家沙霞茶麻"};
inline const std::u32string other_level = U"春江河黄依萧无",
                            oblique = U"月日白海入里目一雪水草鸟夜色落木下客去路树雨暮故处绿玉古万";
inline const std::string characters = [] {
  std::u32string all = other_level + oblique + U"，。";
  for (const std::u32string& rhyme : rhymes) all += rhyme;
  return utf8::utf32to8(all);
}();

inline bool is_level(char32_t character) { return !oblique.contains(character); }

inline std::vector<std::u32string> lines_of(const std::string& poem) {
  std::vector<std::u32string> lines(1);
  for (const char32_t character : utf8::utf8to32(poem)) {
    character == U'，' || character == U'。' ? lines.push_back({}) : lines.back().push_back(character);
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

inline bool share_a_rhyme(const std::u32string& words) {
  const auto has_all = [&](const std::u32string& rhyme) {
    return words.find_first_not_of(rhyme) == words.npos;
  };
  return std::ranges::any_of(rhymes, has_all) && std::set(words.begin(), words.end()).size() == words.size();
}

/// The first rule that lines from `first` on break, or nothing.
inline std::string fault_of(const std::string& poem, std::size_t first = 0) {
  const std::vector<std::u32string> lines = lines_of(poem);
  std::u32string rhyme_words;
  for (std::size_t i = first; i < lines.size(); ++i) {
    const std::u32string& line = lines[i];
    std::string end;  // L for level
    for (const char32_t character : line.substr(line.size() - 5)) end += is_level(character) ? 'L' : 'o';
    if (i > 0 && is_level(line.back()) != (i % 2 == 1)) return "the tone of a line's end";
    if (i > 0 && (is_level(line[1]) == is_level(lines[i - 1][1])) != (i % 2 == 0)) return "粘 or 对";
    if (line.size() == 7 && is_level(line[1]) == is_level(line[3])) return "feet that do not alternate";
    if (end[1] == end[3] && end != "LLoLo") return "feet that do not alternate";
    if (end == "oLooL") return "孤平";
    if (end.ends_with("LLL") || end.ends_with("ooo")) return "三平调 or 三仄尾";
    if (end.ends_with("ooLo") && !is_level(lines[i + 1][line.size() - 3])) return "拗 without 救";
    if (is_level(line.back())) rhyme_words += line.back();
  }
  return share_a_rhyme(rhyme_words) ? "" : "the rhyme";
}

}  // namespace tinylm::test::verse
