#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead {

enum class Encoding { utf8, utf16_little, utf16_big };

// A file as an editor saved it. Edit `text`, and encode_text gives it back in the same form.
struct TextFile {
  std::string text;  // Valid UTF-8 without the byte order mark. Line ends are as they were.
  Encoding encoding = Encoding::utf8;
  bool has_mark = false;
};

// UTF-8 and UTF-16, with or without a byte order mark. An error reads "line 3: ...".
Result<TextFile> decode_text(std::string_view bytes);
std::string encode_text(const TextFile& file);

// "\r\n" if the first line ends so, else "\n".
std::string_view line_end_of(std::string_view text);

}  // namespace bulkhead
