#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/text.h"

namespace bulkhead::postgres {

// Only a literal converts to Sql, so no value can become part of a statement.
struct Sql {
  consteval Sql(const char* literal) : text(literal) {}  // NOLINT(google-explicit-constructor)
  const char* text;
};

// The value of $1, $2 and so on, with its type, in PostgreSQL's binary form.
struct Parameter {
  unsigned type = 0;
  std::string bytes;
};

Parameter text(std::string_view utf8);  // The server refuses a NUL or bad UTF-8; use bytea() for those.
Parameter bytea(std::string_view bytes);
Parameter bigint(int64_t number);
Parameter boolean(bool value);
// For many rows in one statement, as in `SELECT * FROM unnest($1, $2)`.
Parameter text_array(const Strings& values);
Parameter bytea_array(const Strings& values);
Parameter bigint_array(const std::vector<int64_t>& numbers);

// A NULL, or a column that is not there, reads as empty, zero or false.
class Row {
 public:
  explicit Row(std::vector<std::optional<std::string>> columns) : columns_(std::move(columns)) {}

  bool is_null(size_t column) const { return column >= columns_.size() || !columns_[column]; }
  std::string_view bytes(size_t column) const;  // Of a text or a bytea.
  int64_t integer(size_t column) const;         // Of a smallint, an integer or a bigint; not of a numeric.
  bool boolean(size_t column) const { return bytes(column) == "\1"; }

 private:
  std::vector<std::optional<std::string>> columns_;
};

struct Outcome {
  std::vector<Row> rows;
  int64_t affected = 0;  // Rows inserted, updated, deleted or selected.
};

}  // namespace bulkhead::postgres
