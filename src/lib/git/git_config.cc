#include "lib/git/git_config.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "lib/base/text.h"

namespace bulkhead::git {
namespace {

// To git, neither a form feed nor a vertical tab is a blank.
constexpr std::string_view kBlanks = " \t\r";

class ConfigReader {
 public:
  explicit ConfigReader(std::string_view text) : rest_(text) {}

  Config read() && {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == '\n' || kBlanks.contains(next)) {
        take();
      } else if (take_if('[')) {
        header_ = take_header();
        config_.is_well_formed &= header_.has_value();
      } else if (std::isalpha(static_cast<unsigned char>(next)) != 0 && header_) {
        take_setting();
      } else {
        config_.is_well_formed &= is_at_comment();
        skip_line();
      }
    }
    return std::move(config_);
  }

 private:
  // The end of the text ends a line too.
  char peek() const { return rest_.empty() ? '\n' : rest_.front(); }
  char take() {
    const char next = peek();
    skip_to(1);
    return next;
  }

  bool take_if(char wanted) { return peek() == wanted && take() == wanted; }
  bool is_at_comment() const { return peek() == '#' || peek() == ';'; }
  void skip_to(size_t offset) { rest_.remove_prefix(std::min(offset, rest_.size())); }
  void skip_line() { skip_to(rest_.find('\n')); }

  std::string take_name(std::string_view punctuation) {
    std::string name;
    while (std::isalnum(static_cast<unsigned char>(peek())) != 0 || punctuation.contains(peek()))
      name += take();
    return ascii_lower(name);
  }

  // Git joins the parts with dots and splits at the first, so [a.b "c"] is [a "b.c"].
  std::optional<Key> take_header() {
    std::string joined = take_name("-.");
    if (kBlanks.contains(peek())) {
      skip_to(rest_.find_first_not_of(kBlanks));
      if (!take_if('"')) return std::nullopt;
      joined += '.';
      for (char c = take(); c != '"'; c = take()) {
        if (c == '\\') c = take();
        if (c == '\n') return std::nullopt;
        joined += c;
      }
    }
    if (joined.empty() || !take_if(']')) return std::nullopt;
    const size_t dot = joined.find('.');
    if (dot == std::string::npos) return Key{.section = joined};
    return Key{.section = joined.substr(0, dot), .subsection = joined.substr(dot + 1)};
  }

  void take_setting() {
    Setting setting{.key = *header_, .value = "true"};
    setting.key.name = take_name("-");
    skip_to(rest_.find_first_not_of(" \t"));
    if (peek() == '=') {
      const std::string_view start = rest_;
      take();
      setting.value = take_value();
      setting.written = trim(start.substr(0, start.size() - rest_.size()));
    } else {
      config_.is_well_formed &= peek() == '\n';
    }
    skip_line();
    copied_ += setting.key.section.size() + setting.key.subsection.value_or("").size();
    if (copied_ > kMostCopied) {
      config_.is_well_formed = false;
      rest_ = {};
    }
    config_.settings.push_back(std::move(setting));
  }

  std::string take_value() {
    std::string value;
    size_t without_blanks = 0;
    bool quoted = false;
    while (peek() != '\n' && (quoted || !is_at_comment())) {
      const char c = take();
      if (!quoted && kBlanks.contains(c)) {
        if (!value.empty()) value += c;
        continue;
      }
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        value += c;
      } else if (const char escaped = take(); escaped != '\n') {
        config_.is_well_formed &= std::string_view("ntb\\\"").contains(escaped);
        value += escaped == 'n' ? '\n' : escaped == 't' ? '\t' : escaped == 'b' ? '\b' : escaped;
      }
      without_blanks = value.size();
    }
    config_.is_well_formed &= !quoted;
    return value.substr(0, without_blanks);
  }

  // Each setting holds a copy of its header, so a small file could otherwise fill the memory.
  static constexpr size_t kMostCopied = size_t{16} << 20;

  std::string_view rest_;
  std::optional<Key> header_;
  size_t copied_ = 0;
  Config config_;
};

}  // namespace

Config parse_config(std::string_view text) {
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  const std::string lines = replace_all(text.substr(0, text.find('\0')), "\r\n", "\n");
  Config config = ConfigReader(lines).read();
  // Git reads on past a NUL, but cuts the key or the value there.
  config.is_well_formed &= !text.contains('\0');
  return config;
}

}  // namespace bulkhead::git
