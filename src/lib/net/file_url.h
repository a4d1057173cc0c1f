#pragma once

#include <optional>
#include <string>
#include <string_view>

// file: URLs. Programs disagree on what an unusual one names, so there is one parser and several readings of
// its result. A check that refuses takes the loose reading, and a check that allows takes a strict one.
namespace bulkhead::net {

// Views into the text that was parsed.
struct FileUrl {
  bool lower_case_scheme = false;
  std::optional<std::string_view> host;  // What follows "//", up to the next slash. None in "file:/etc".
  std::string_view written_path;         // All the rest, with its escapes, query and fragment.

  // The host is missing, empty or "localhost". "file:", "file://" and "file://localhost" are one origin.
  bool is_local() const;

  // The path that some program might open: whatever the host, and without a query or a fragment. Empty for
  // "file://host". None for a relative path such as "file:notes".
  std::optional<std::string> loose_path() const;

  // The path that every program opens. None unless the URL starts with "file:///" or "file://localhost/", the
  // scheme in any case, and is free of "?", "#", tabs and line ends, which some programs drop.
  std::optional<std::string> strict_path() const;

  // The folder that a root names, where "?" and "#" are part of a name. None unless the URL starts with
  // exactly "file:///" or "file://localhost/", and has no ".." segment once it is decoded.
  std::optional<std::string> root_path() const;
};

// None unless `text` starts with "file:", in any case.
std::optional<FileUrl> parse_file_url(std::string_view text);

// "file:///a%20b" for the absolute path "/a b".
std::string make_file_url(std::string_view path);

}  // namespace bulkhead::net
