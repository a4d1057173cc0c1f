#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "model/messages/record_messages.h"

namespace bulkhead::serve {

// What the front keeps for one user beyond the life of its process: sessions, handles and used proofs. A user
// is placed on one replica at a time, so reading needs no round trip. Changes are stored in the background.
class UserRecords {
 public:
  // All of them must fit one message to the record process, beside the user's flow state.
  static constexpr size_t kMostBytes = 32 << 20;

  using OnStored = std::function<void(const Result<>&)>;

  // How they are tied to their store. With none of it set, they are kept in memory alone.
  struct Ties {
    std::function<void()> store_soon;
    // True while the user's flow state has unstored changes, or this replica's lease is in doubt.
    std::function<bool()> must_wait;
  };

  UserRecords() = default;
  UserRecords(std::vector<messages::UserRecord> loaded, Ties ties);

  // Null if there is none, or it has expired. Valid until the next change.
  const std::string* find(std::string_view key) const;
  // In the order of the keys. `visit` must change no record.
  void for_each(std::string_view prefix,
                const std::function<void(const std::string& key, const std::string& value)>& visit) const;

  // Any bytes, and a key of 1 to 1,024. Keys that begin with "flow/" or "proof/" are taken. A value is a
  // stored format, and so needs a version. `expires` is in Unix seconds. A record for which the user has no
  // room is not kept, and the next when_stored() fails at once, so call that before going back to the event
  // loop.
  void put(std::string key, std::string value, int64_t expires);
  void erase(std::string_view key);

  // Whether every change so far is stored, the user's flow state included, and the user is still placed here.
  // It is cheap, and true for the usual call.
  bool is_stored() const;
  // Calls back once that is so: at once if it is, and otherwise from the event loop, in the order of the
  // calls. An error comes within seconds, and can be shown to the user. The changes are then kept, and tried
  // again.
  void when_stored(OnStored done);

  // The rest is for the store's side.

  // Returns what is to be written. `unkept` goes with it, and is not kept in memory once it is stored. One
  // write must end before the next begins.
  std::vector<messages::UserRecord> begin_write(std::vector<messages::UserRecord> unkept = {});
  void end_write(bool succeeded);
  void fail_waiting(const Error& error);
  bool is_awaited() const { return !waiting_.empty(); }
  void cut_off(const Error& error);  // The user is no longer placed here: every wait fails from now on.

 private:
  struct Kept {
    std::string value;
    int64_t expires = 0;
  };
  using Table = std::map<std::string, Kept, std::less<>>;

  bool has_room_for(const std::string& key, const std::string& value);
  void note_change(std::string key, Kept kept);
  void forget_expired();

  Ties ties_;
  Table kept_;
  size_t kept_bytes_ = 0;
  bool has_refused_ = false;
  size_t size_to_tidy_at_ = 1024;
  int64_t tidied_at_ = 0;
  Table unwritten_;
  Table being_written_;
  bool is_writing_ = false;
  std::deque<OnStored> waiting_;  // The first `served_by_write_` wait for the write under way.
  size_t served_by_write_ = 0;
  Result<> placed_;
};

}  // namespace bulkhead::serve
