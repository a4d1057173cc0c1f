#include "tools/log/journal_verify.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <map>
#include <optional>
#include <utility>

#include "host/journal/journal_paths.h"
#include "host/journal/ledger.h"
#include "lib/base/files.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

// One launch's files of records, and its entry in the ledger.
struct LaunchFiles {
  std::vector<Segment> segments;
  std::optional<Ledger::Entry> listed;
};

struct Inventory {
  Ledger ledger;
  std::map<std::string, LaunchFiles> launches;
};

Result<Inventory> take_inventory(const Layout& layout) {
  Inventory found;
  found.ledger = TRY(read_ledger(layout));
  for (const auto& [launch, entry] : found.ledger.launches) found.launches[launch].listed = entry;
  const Strings with_heads = TRY(layout.launches_with_heads());
  for (const auto& launch : with_heads) found.launches.try_emplace(launch);
  auto segments = TRY(layout.segments());
  for (auto& segment : segments) {
    LaunchFiles& files = found.launches[segment.launch];
    if (!files.listed || segment.first >= files.listed->from) files.segments.push_back(std::move(segment));
  }
  for (const auto& launch : found.ledger.retiring) found.launches.erase(launch);
  return found;
}

int64_t boot_time() {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return unix_milliseconds() - (uptime.tv_sec * 1000);
}

// Empty if it is missing or not genuine. A writer may be changing it, so two readings must agree.
Result<std::optional<Head>> read_head(const std::string& path, const Hmac& key) {
  std::optional<std::string> bytes;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const auto before = std::exchange(bytes, TRY(read_file_if_present(path)));
    if (before == bytes) break;
  }
  if (!bytes || bytes->size() != sizeof(Head) || !bytes->starts_with(Head::kMagic)) return std::nullopt;
  Head head;
  std::memcpy(&head, bytes->data(), sizeof head);
  return is_signed(head.synced, key) ? std::optional(head) : std::nullopt;
}

// Walks one launch's chain as far as its first break.
class ChainCheck {
 public:
  ChainCheck(const std::string& launch, const Hmac& key, Head head, const LaunchFiles& files)
      : launch_(launch), key_(key), synced_(head.synced), latest_(current_position(head)), files_(files) {
    // The page cache keeps the head and the records in step until the machine goes down.
    lost_power_ =
        synced_.closed == 0 && synced_.boot.front() != 0 && !as_text(synced_.boot).starts_with(boot_id());
    if (files.listed && files.listed->from > 1) {
      first_ = files.listed->from;
      tag_ = files.listed->after;
    } else {
      accept(0, first_digest(key));
    }
    next_ = first_;
  }

  Result<Verification> run() {
    for (const auto& segment : files_.segments) {
      const std::string bytes = TRY(read_file_if_present(segment.path)).value_or("");
      auto lines = split(bytes, '\n');
      if (has_partial_line_ && !bytes.empty()) take_line({});
      has_partial_line_ |= !bytes.empty() && !bytes.ends_with('\n');
      if (!lines.empty()) lines.pop_back();
      for (const std::string_view line : lines) take_line(line);
    }
    Verification result{.launches = 1, .records = next_ - first_};
    if (first_ > 1) {
      result.findings.push_back(note(FindingKind::retention, 1,
                                     fmt::format("Retention removed the first {} records.", first_ - 1)));
    }
    if (auto finding = conclusion()) result.findings.push_back(std::move(*finding));
    return result;
  }

 private:
  Finding note(FindingKind kind, uint64_t sequence, std::string detail) const {
    return {kind, launch_, sequence, std::move(detail)};
  }

  Finding at_next_record(FindingKind kind, std::string detail) const {
    return {kind, launch_, next_, std::move(detail)};
  }

  void accept(uint64_t sequence, const std::string& digest) {
    tag_ = tag_of(digest);
    next_ = sequence + 1;
    if (sequence == latest_.sequence) head_fits_ = equal_in_constant_time(digest, as_text(latest_.digest));
  }

  void take_line(std::string_view line) {
    const uint64_t sequence = sequence_of_line(line);
    if (break_) {
      if (break_->kind == FindingKind::removed && sequence == next_) {
        break_ = at_next_record(FindingKind::reordered, fmt::format("Record {} is out of order.", next_));
      }
    } else if (const auto digest = digest_if_signed(line, key_, tag_); digest && sequence == next_) {
      accept(sequence, *digest);
    } else if (sequence > next_) {
      break_ = at_next_record(FindingKind::removed,
                              sequence == next_ + 1
                                  ? fmt::format("Record {} is missing.", next_)
                                  : fmt::format("Records {} to {} are missing.", next_, sequence - 1));
    } else if ((sequence != 0 && sequence < next_) || next_ > latest_.sequence) {
      break_ =
          at_next_record(FindingKind::added, fmt::format("A line was added after record {}.", next_ - 1));
    } else {
      break_ = at_next_record(FindingKind::edited, fmt::format("Record {} is not as it was written.", next_));
    }
  }

  std::optional<Finding> conclusion() const {
    const uint64_t last = next_ - 1;
    const uint64_t claimed_by_head = std::max(synced_.sequence, latest_.sequence);
    if (lost_power_ && last >= synced_.sequence) {
      if (!break_ && !has_partial_line_ && last >= claimed_by_head) return std::nullopt;
      return note(FindingKind::unsynced, next_,
                  fmt::format("The machine went down before what followed record {} was synced.", last));
    }
    if (break_) return break_;
    if (files_.segments.empty() && claimed_by_head > 0) {
      return at_next_record(FindingKind::deleted,
                            fmt::format("The file that held {} records is gone.", claimed_by_head - last));
    }
    if (last < claimed_by_head)
      return at_next_record(FindingKind::cut,
                            fmt::format("It ends at record {} of {}.", last, claimed_by_head));
    if (!head_fits_)
      return at_next_record(FindingKind::head, "Its head was altered, perhaps to hide a cut-off end.");
    if (synced_.closed != 0 && (has_partial_line_ || last > synced_.sequence)) {
      return at_next_record(FindingKind::added, "Something was added after the launch had ended.");
    }
    if (!has_partial_line_) return std::nullopt;
    return note(FindingKind::torn, next_,
                fmt::format("A crash or a full disk cut record {} short. Its call did not go on.", next_));
  }

  const std::string& launch_;
  const Hmac& key_;
  Checkpoint synced_;
  Position latest_;
  const LaunchFiles& files_;
  bool lost_power_ = false;
  uint64_t first_ = 1;
  uint64_t next_ = 1;
  std::string tag_;
  bool head_fits_ = false;
  bool has_partial_line_ = false;
  std::optional<Finding> break_;
};

Finding finding_without_head(const Layout& layout, const std::string& launch, const LaunchFiles& files) {
  const auto is_from_this_boot = [booted = boot_time()](const Segment& s) { return s.changed >= booted; };
  if (!files.listed && std::ranges::none_of(files.segments, is_from_this_boot)) {
    return {FindingKind::unsynced, launch, 0, "The machine went down before this launch was first synced."};
  }
  if (path_exists(layout.head(launch)))
    return {FindingKind::head, launch, 0, "Its head is not one that bulkhead wrote."};
  if (files.segments.empty()) return {FindingKind::deleted, launch, 0, "Its records and its head are gone."};
  return {FindingKind::head, launch, 0, "Its head is gone, so its end cannot be vouched for."};
}

Result<Verification> verify_launch(const Layout& layout, const std::string& launch,
                                   const LaunchFiles& files) {
  const Hmac key = TRY(launch_key(layout, launch));
  const auto head = TRY(read_head(layout.head(launch), key));
  if (head) return ChainCheck(launch, key, *head, files).run();
  return Verification{.launches = 1, .findings = {finding_without_head(layout, launch, files)}};
}

Result<Verification> verify_without_key(const Layout& layout) {
  if (TRY(layout.segments()).empty() && TRY(layout.launches_with_heads()).empty()) return Verification{};
  return Verification{
      .findings = {{FindingKind::key, "", 0, "The key is gone, so no record can be vouched for."}}};
}

void add_ledger_findings(const Ledger& ledger, std::vector<Finding>& findings) {
  if (ledger.damaged != 0) {
    findings.push_back({FindingKind::ledger, "", 0,
                        fmt::format("The list of launches was found missing or altered at {}, so whole "
                                    "launches may be gone.",
                                    format_time(ledger.damaged))});
  }
  if (ledger.retired > 0) {
    findings.push_back({FindingKind::retention, "", 0,
                        fmt::format("Retention has removed {} whole launches.", ledger.retired)});
  }
}

}  // namespace

bool Verification::intact() const { return std::ranges::none_of(findings, &Finding::is_tampering); }

Result<Verification> verify(const Folders& folders) {
  const Layout layout(folders);
  if (!path_exists(layout.key())) return verify_without_key(layout);
  const Inventory first = TRY(take_inventory(layout));
  std::map<std::string, Verification> results;
  for (const auto& [launch, files] : first.launches)
    results[launch] = TRY(verify_launch(layout, launch, files));

  // Retention, or a launch that starts a new file, looks like damage in an older inventory. This lock
  // stops retention; held for the whole journal, it would hold up running servers.
  if (!std::ranges::all_of(results, [](const auto& result) { return result.second.intact(); })) {
    const Fd lock = TRY(lock_path(layout.heads));
    const Inventory second = TRY(take_inventory(layout));
    for (auto& [launch, result] : results) {
      if (result.intact()) continue;
      const auto files = second.launches.find(launch);
      result = {};
      if (files != second.launches.end()) result = TRY(verify_launch(layout, launch, files->second));
    }
  }
  Verification total;
  add_ledger_findings(first.ledger, total.findings);
  for (const auto& [launch, result] : results) {
    total.launches += result.launches;
    total.records += result.records;
    total.findings.insert(total.findings.end(), result.findings.begin(), result.findings.end());
  }
  return total;
}

Json verification_to_json(const Verification& verification) {
  JsonArray findings;
  for (const auto& finding : verification.findings) {
    findings.push_back(JsonObject{{"kind", spelling(finding.kind)},
                                  {"tampering", finding.is_tampering()},
                                  {"launch", visible(finding.launch)},
                                  {"sequence", finding.sequence},
                                  {"detail", finding.detail}});
  }
  return JsonObject{{"version", kFormatVersion},
                    {"intact", verification.intact()},
                    {"launches", verification.launches},
                    {"records", verification.records},
                    {"findings", std::move(findings)}};
}

}  // namespace bulkhead::journal
