// Any file in the place of a launch's records can be read, and only the one that was written is intact.
#include <fcntl.h>

#include <cstdint>
#include <cstdlib>

#include "confined/log/record_collector.h"
#include "host/journal/journal_paths.h"
#include "host/journal/launch_journal.h"
#include "support/scratch.h"
#include "tools/log/journal_verify.h"

namespace {

using namespace bulkhead;
using bulkhead::testing::must;

struct Written {
  Written() {
    journal::Launch launch = must(journal::Launch::open({{Environment(nullptr), folders}, "files"}));
    for (const Verdict verdict : {Verdict::allow, Verdict::refuse})
      must(launch.append({.kind = EventKind::call, .verdict = verdict}));
    must(launch.close());
    path = journal::Layout(folders).segment(launch.id(), 1);
    records = must(read_file(path));
  }

  bulkhead::testing::Scratch scratch;
  Folders folders{.state = scratch.path("state")};
  std::string path;
  std::string records;
};

}  // namespace

// The first two bytes say which part of the genuine records the rest replaces.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Written written;
  if (size < 2) return 0;
  const size_t whole = written.records.size();
  const std::string records =
      std::string(written.records)
          .replace(data[0] * whole / 255, data[1] * whole / 255,
                   std::string_view(reinterpret_cast<const char*>(data) + 2, size - 2));
  must(write_all(must(open_file(written.path, O_WRONLY | O_TRUNC)).get(), records));

  if (must(journal::verify(written.folders)).intact() != (records == written.records)) std::abort();
  for (const auto& filter : {journal::Filter{}, journal::Filter{.kinds = {"call"}, .text = "refuse"}}) {
    // What the confined parser runs, in this process so that it is covered.
    journal::RecordCollector collector(filter, 3, "");
    collector.keep_newest(records);
    if (collector.keep_all(records) > records.size()) std::abort();
    while (!collector.empty()) {
      const journal::Record record = collector.take_oldest();
      if (!record.within_bounds() || record.event.reason.contains('\x1b') || record.server.contains('\x1b'))
        std::abort();
    }
  }
  return 0;
}
