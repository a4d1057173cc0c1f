#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/fd.h"
#include "lib/changes/change_summary.h"

namespace bulkhead::changes {

// Whether Allowance::skipped covers a folder of this name.
bool is_skipped_name(const Strings& skipped, std::string_view name);

// Keeps what files were before they are changed, in a folder of its own. Call a will_ function before each
// change. The change may then still fail. None of them fails: what cannot be kept is reported by seal().
// Paths are absolute, and lead through no symlink.
class Recorder {
 public:
  // As open(2) with O_NOFOLLOW and O_CLOEXEC added, refusing any symlink on the way. Sets errno on failure.
  using Open = std::function<Fd(const std::string& path, int flags)>;

  // `usage` is the store's file that counts its bytes, which all recorders share.
  static Result<Recorder> create(Fd folder, int usage, Allowance allowance, Open open);
  Recorder(Recorder&&) noexcept;
  Recorder& operator=(Recorder&&) noexcept;
  ~Recorder();

  // For the changes from now until the next seal.
  void set_causes(std::vector<Cause> causes);

  // Create or remove. Knowing that a regular file is there saves a look-up.
  void will_change(const std::string& path, bool is_plain_file = false);
  void will_write(const std::string& path);  // Truncate, or open for writing. It may stay open beyond a seal.
  void will_change_mode(const std::string& path);  // Or the times. The content stays.
  void will_link(const std::string& from, const std::string& to);
  void will_move(const std::string& from, const std::string& to);  // A file or a tree. `to` may exist.
  void will_exchange(const std::string& one, const std::string& other);

  // Notes what each changed path is now, unless it is a file that is still open. Whatever happens to it from
  // then on, unannounced, is someone else's edit. Call it soon after changes, and never during one.
  void note_results();
  bool has_results_to_note() const;

  // Whether something has been recorded since the last seal.
  bool has_unsealed() const;
  // Whether a file that was opened for writing before the last seal was still open then.
  bool has_open_files() const;
  // Grows whenever a will_ function could not keep something.
  uint64_t failures() const;

  // Records what the changed paths are now. Empty if nothing differs, and nothing is then stored.
  std::optional<Sealed> seal();
  // The sandbox has ended, so whoever has a file open at the next seal is someone else.
  void stop_following();

 private:
  struct Parts;
  explicit Recorder(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace bulkhead::changes
