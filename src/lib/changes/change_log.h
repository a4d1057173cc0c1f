#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lib/changes/change_summary.h"
#include "lib/changes/file_state.h"

// The stored form of one set of changes. In the recorder's folder, set N is:
//
//   N.log    kLogStart, then records: a type byte, the length of the rest, and fields. Numbers are LEB128.
//   N.pack   The content of small files, end to end.
//   N.K      The content of one large file, for K from 1, or what was still needed of a pack that is gone.
//
// Records are only appended, each before the change that it describes. A log may therefore end anywhere.
namespace bulkhead::changes {

inline constexpr std::string_view kLogStart = "bulkhead changes 1\n";
inline constexpr uint64_t kLargestLog = uint64_t{512} << 20;

std::string log_name(uint64_t set);
std::string content_name(uint64_t set, uint64_t large);  // The pack, if `large` is zero.

// Where a file's content is kept.
struct Kept {
  uint64_t large = 0;   // The K of N.K, or zero for the pack.
  uint64_t offset = 0;  // In that file.
  uint64_t size = 0;
};

struct Remarks {
  bool is_edited_meanwhile = false;   // Someone else changed it between two of the sandbox's changes.
  bool has_skipped_contents = false;  // A folder in which something was changed and left out.
  std::string staged;                 // The staged_digest() of a git index, as the sandbox left it.
  bool operator==(const Remarks&) const = default;
};

// The records. Their order in Record gives their types, from 1, so add new ones at the end.
namespace record {

// A later one replaces an earlier one.
struct Begun {
  uint64_t group = 0;  // The number of the first set since the last seal. A very large change takes several.
  uint64_t time = 0;
  std::vector<Cause> causes;
};
struct Before {
  std::string path;
  State state;
};
// A later one for the same version replaces an earlier one.
struct Content {
  Stamp of;
  Kept kept;
};
struct ContentLost {
  Stamp of;
  NotKept::Why why = NotKept::Why::too_large;
};
struct After {
  uint64_t before = 0;  // Counts the Before records, from zero.
  State state;
  std::optional<Stamp> same_as;  // The version, from a Before record, whose content the file has.
};
struct Ended {
  uint64_t time = 0;
  uint64_t unrecorded = 0;  // Changed paths that have no Before record.
  std::vector<NotKept> examples;
  Strings skipped;  // Folders whose contents were changed, and left out on purpose.
};
// More about a path, where there is any.
struct Remark {
  uint64_t before = 0;
  Remarks remarks;
};

}  // namespace record

using Record = std::variant<record::Begun, record::Before, record::Content, record::ContentLost,
                            record::After, record::Ended, record::Remark>;

void append_record(std::string& log, Record record);

struct PathRecord {
  std::string path;
  State before;
  std::optional<State> after;  // Unknown in a set that was never sealed.
  std::optional<Stamp> same_as;
  Remarks remarks;

  bool keeps_content() const { return before.is(State::Kind::file) && same_as == before.stamp; }
  bool differs() const;  // True if that is unknown.
};

struct SetLog {
  record::Begun begun;
  std::vector<PathRecord> paths;
  std::map<Stamp, Kept> contents;
  std::map<Stamp, NotKept::Why> lost;
  std::optional<record::Ended> ended;
};

// The recorder may have been taken over. Every path that this returns is absolute, and has no ".", ".." or
// empty name; nothing else about it is checked.
Result<SetLog> decode_log(std::string_view bytes);

}  // namespace bulkhead::changes
