#include "model/launcher/program_header.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "lib/base/paths.h"

namespace bulkhead::launcher {
namespace {

// Empty if there is no "#!" line.
Strings shebang_words(std::string_view bytes) {
  if (!bytes.starts_with("#!")) return {};
  const std::string_view line = bytes.substr(2, bytes.find_first_of(std::string_view("\n\0", 2)) - 2);
  const std::string spaced = replace_all(replace_all(line, "\t", " "), "\r", " ");
  Strings words;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

template <typename T>
bool copy_from(std::string_view bytes, uint64_t offset, T& into) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof into) return false;
  std::memcpy(&into, bytes.data() + offset, sizeof into);
  return true;
}

}  // namespace

FileRange find_loader_name(std::string_view first_bytes) {
  Elf64_Ehdr file{};
  if (!first_bytes.starts_with(ELFMAG) || !copy_from(first_bytes, 0, file) ||
      file.e_ident[EI_CLASS] != ELFCLASS64) {
    return {};
  }
  Elf64_Phdr segment{};
  for (uint64_t at = 0;
       at < file.e_phnum && copy_from(first_bytes, file.e_phoff + at * sizeof segment, segment); ++at) {
    if (segment.p_type == PT_INTERP) return {segment.p_offset, segment.p_filesz};
  }
  return {};
}

Header parse_header(std::string_view first_bytes) {
  if (const Strings words = shebang_words(first_bytes); !words.empty()) {
    const auto program = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
      return !word.starts_with('-') && !word.contains('=');
    });
    return {words[0], file_name(words[0]) == "env" && program != words.end() ? *program : ""};
  }
  const auto [offset, size] = find_loader_name(first_bytes);
  if (offset > first_bytes.size()) return {};
  const std::string_view name = first_bytes.substr(offset, size);
  return {.loader = std::string(name.substr(0, name.find('\0')))};
}

std::optional<Strings> node_flags(std::string_view first_bytes) {
  const Strings words = shebang_words(first_bytes);
  const auto node =
      std::ranges::find_if(words, [](const std::string& word) { return file_name(word) == "node"; });
  if (node == words.end()) return std::nullopt;
  return Strings(node + 1, words.end());
}

}  // namespace bulkhead::launcher
