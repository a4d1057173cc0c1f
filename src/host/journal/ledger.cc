#include "host/journal/ledger.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "lib/base/files.h"
#include "lib/json/json.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

// A whole HMAC block, which Hmac uses in place and then wipes.
constexpr size_t kKeySize = 64;
constexpr std::string_view kLedgerPurpose = "ledger/";

Hmac derive_key(std::string_view master_key, std::string_view purpose) {
  Hmac master(master_key);
  const std::string derived = master.sign(purpose);
  ::explicit_bzero(&master, sizeof master);
  return Hmac(derived);
}

Result<Hmac> load_key(const Layout& layout, std::string_view purpose) {
  const Fd file = TRY(open_file(layout.key(), O_RDONLY));
  std::array<char, kKeySize + 1> bytes{};
  const ssize_t size = ::read(file.get(), bytes.data(), bytes.size());
  const Hmac key = derive_key({bytes.data(), kKeySize}, purpose);
  ::explicit_bzero(bytes.data(), bytes.size());
  if (size == kKeySize) return key;
  return fail(
      "the journal's key {} is damaged. Restore it, or remove it and lose the means to verify "
      "earlier records",
      layout.key());
}

std::string ledger_text(const Ledger& ledger, const Hmac& key) {
  JsonObject launches;
  for (const auto& [launch, entry] : ledger.launches) {
    JsonObject stored{{"listed", entry.listed}};
    if (entry.from > 1) {
      stored["from"] = entry.from;
      stored["after"] = to_hex(entry.after);
    }
    launches[launch] = std::move(stored);
  }
  std::string text = to_json(JsonObject{{"version", kFormatVersion},
                                        {"launches", std::move(launches)},
                                        {"retiring", to_json_array(ledger.retiring)},
                                        {"retired", ledger.retired},
                                        {"tidied", ledger.tidied},
                                        {"damaged", ledger.damaged}});
  text.pop_back();
  sign_line(text, key, {});
  return text;
}

// The key comes last, so that a key without a ledger is never the work of a crash.
Result<> write_first_files(const Layout& layout, std::string_view master_key) {
  if (TRY(layout.segments()).empty() && TRY(layout.launches_with_heads()).empty()) {
    TRY(replace_file(layout.ledger(), ledger_text({}, derive_key(master_key, kLedgerPurpose))));
  }
  return replace_file(layout.key(), master_key);
}

}  // namespace

Result<Hmac> launch_key(const Layout& layout, std::string_view launch) {
  return load_key(layout, fmt::format("launch/{}", launch));
}

Result<> set_up(const Layout& layout) {
  TRY(make_folders(layout.records));
  if (path_exists(layout.key())) return {};
  TRY(make_folders(layout.heads));
  const Fd lock = TRY(lock_path(layout.heads));
  if (path_exists(layout.key())) return {};
  std::string master_key = random_bytes(kKeySize);
  auto written = write_first_files(layout, master_key);
  ::explicit_bzero(master_key.data(), master_key.size());
  return written;
}

Result<Ledger> read_ledger(const Layout& layout) {
  const Hmac key = TRY(load_key(layout, kLedgerPurpose));
  const std::string text = TRY(read_file_if_present(layout.ledger())).value_or("");
  if (!digest_if_signed(trim(text), key, {})) return Ledger{.damaged = unix_milliseconds()};
  const Json stored = TRY(parse_json(text));
  if (integer_member(stored, "version") > kFormatVersion) {
    return fail("{} was written by a newer bulkhead. Upgrade this one", layout.ledger());
  }
  Ledger ledger{.retiring = strings_member(stored, "retiring"),
                .retired = static_cast<uint64_t>(integer_member(stored, "retired")),
                .tidied = integer_member(stored, "tidied"),
                .damaged = integer_member(stored, "damaged")};
  for (const auto& launch : object_member(stored, "launches")) {
    Ledger::Entry& entry = ledger.launches[launch.key()];
    entry.listed = integer_member(launch.value(), "listed");
    entry.from = std::max<int64_t>(1, integer_member(launch.value(), "from"));
    entry.after = from_hex(string_member(launch.value(), "after")).value_or("");
  }
  return ledger;
}

Result<> write_ledger(const Layout& layout, const Ledger& ledger) {
  const Hmac key = TRY(load_key(layout, kLedgerPurpose));
  return replace_file(layout.ledger(), ledger_text(ledger, key));
}

}  // namespace bulkhead::journal
