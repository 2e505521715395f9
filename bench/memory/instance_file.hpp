// Reads a planning problem from a CSV file with the columns id, lower, upper and size. It may also have
// alignment, and for a buffer that lies in another, inside (the other's row, from 0) and offset.
#pragma once

#include <haft/core/result.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace haft::bench {

template <class Integer>
bool parse(std::string_view text, Integer& value) {
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  return problem == std::errc{} && end == text.data() + text.size();
}

/// "A.1048576.csv" asks for a capacity of 1048576 bytes.
inline std::optional<std::size_t> capacity_in_name(const std::filesystem::path& file) {
  const std::string suffix = file.stem().extension().string();
  std::size_t capacity = 0;
  return !suffix.empty() && parse(suffix.substr(1), capacity) ? std::optional(capacity) : std::nullopt;
}

/// The cells of a line in lower case, without quotes or the spaces around them.
inline std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  for (std::string& cell : cells)
    cell.erase(cell.find_last_not_of(" \t\r") + 1).erase(0, cell.find_first_not_of(" \t"));
  return cells;
}

/// Columns are found by name in the first row that has them, and cells are parted by commas, semicolons or tabs.
inline result<std::vector<buffer_request>> read_instance(const std::filesystem::path& file) {
  const auto refuse = [&](auto... why) { return detail::fail(errc::invalid_argument, file.c_str(), ": ", why...); };
  std::ifstream in(file);
  if (!in) return refuse("cannot be opened");

  std::vector<std::string> header;
  char separator = ',';
  const auto column = [&](std::string_view name) {
    return static_cast<std::size_t>(std::find(header.begin(), header.end(), name) - header.begin());
  };
  const auto has_header = [&] { return std::max({column("lower"), column("upper"), column("size")}) < header.size(); };

  std::vector<buffer_request> buffers;
  std::string line;
  for (std::size_t number = 1; std::getline(in, line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (!has_header()) {
      separator = line[std::min(line.find_first_of(",;\t"), line.size())];
      header = split_cells(line, separator);
      continue;
    }
    std::vector<std::string> cells = split_cells(line, separator);
    if (std::all_of(cells.begin(), cells.end(), [](const std::string& cell) { return cell.empty(); })) continue;
    while (cells.size() > header.size() && cells.back().empty()) cells.pop_back();
    if (cells.size() > header.size()) return refuse("line ", number, " has more cells than the header");
    cells.resize(header.size());
    if (cells[0] == "total") return refuse("line ", number, " looks like a sum of the rows; remove or rename it");

    const auto read = [&](const char* name, auto& value) -> result<void> {
      if (parse(cells[column(name)], value)) return {};
      return refuse("line ", number, ": ", name, " is '", cells[column(name)].c_str(),
                    "', not a plain integer in range");
    };
    buffer_request& buffer = buffers.emplace_back();
    HAFT_TRY(read("lower", buffer.begin));
    HAFT_TRY(read("upper", buffer.end));
    HAFT_TRY(read("size", buffer.bytes));
    if (column("alignment") < header.size()) HAFT_TRY(read("alignment", buffer.alignment));
    if (column("inside") < header.size() && !cells[column("inside")].empty()) {
      HAFT_TRY(read("inside", buffer.inside.emplace().buffer));
      if (column("offset") < header.size()) HAFT_TRY(read("offset", buffer.inside->offset));
    }
  }
  if (buffers.empty())
    return refuse("expected the header id,lower,upper,size and a row a buffer, in UTF-8 with LF or CRLF");
  return buffers;
}

}  // namespace haft::bench
