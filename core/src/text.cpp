#include "ptk/text.hpp"

#include <algorithm>
#include <utility>

#include "points.hpp"

namespace ptk {
namespace {

using Cursor = const char*;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
bool is_break(char c) { return c == '\n' || c == '\r'; }

/// Past the quoted text that starts here, if any does.
Cursor past_quoted(Cursor at, Cursor end) {
  if (at == end || *at != '"') return at;
  const Cursor closing = std::find(at + 1, end, '"');
  require(closing < end, "a quote is not closed");
  return closing + 1;
}

Cursor cell_end(Cursor at, Cursor end, char separator) {
  if (separator == ' ') {
    const Cursor past = past_quoted(at, end);
    return past > at ? past : std::find_if(at, end, is_blank);
  }
  for (;;) {
    const Cursor opening = std::find_if(at, end, [](char c) { return c != ' '; });
    const Cursor past = past_quoted(opening, end);
    if (past == opening) return std::find(at, end, separator);
    at = past;
  }
}

/// An open quote would swallow the cells that are appended.
void check_quotes(Cursor at, Cursor end, char separator) {
  if (std::find(at, end, '"') == end) return;
  while (at < end) {
    at = cell_end(separator == ' ' ? std::find_if_not(at, end, is_blank) : at, end, separator);
    at += at < end && separator != ' ';
  }
}

}  // namespace

std::string edit_rows(std::string_view text, char separator, Index rows, const std::vector<NewCells>& edits,
                      const std::vector<Index>& others) {
  std::vector<const NewCells*> ordered;
  for (const NewCells& edit : edits) ordered.push_back(&edit);
  std::stable_sort(ordered.begin(), ordered.end(), [](auto a, auto b) {
    return static_cast<std::uint64_t>(a->column) < static_cast<std::uint64_t>(b->column);  // -1 comes last.
  });

  std::string edited;
  edited.reserve(text.size() + 8 * rows * edits.size());
  const Cursor last = text.data() + text.size();
  Cursor copied = text.data(), end = text.data();
  const auto put = [&](Cursor from, Cursor to, const std::string& cell, bool is_new) {
    edited.append(copied, from - copied).append(is_new, separator).append(cell);
    copied = to;
  };
  auto other = others.begin();
  Index row = 0;
  for (Index line = 0;; ++line) {
    Cursor at = std::find_if_not(end, last, is_break);
    if (at == last) break;
    end = std::find_if(at, last, is_break);
    if (other != others.end() && *other == line) {
      ++other;
      continue;
    }
    require(row < rows, "there are more lines than rows");
    check_quotes(at, end, separator);
    Index column = 0;
    for (const NewCells* edit : ordered) {
      const std::string& cell = edit->texts.at(edit->choices[row]);
      if (edit->column < 0) put(end, end, cell, true);
      for (; column <= edit->column; ++column) {
        require(!column || at < end, "a row has too few cells");
        at = separator == ' ' ? std::find_if_not(at, end, is_blank) : at + (column > 0);
        const Cursor start = std::exchange(at, cell_end(at, end, separator));
        if (column == edit->column) put(start, at, cell, false);
      }
    }
    ++row;
  }
  require(row == rows, "there are fewer lines than rows");
  return std::move(edited.append(copied, last - copied));
}

}  // namespace ptk
