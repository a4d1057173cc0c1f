#pragma once

#include <map>
#include <optional>
#include <string>

#include "confined/broker/broker_reporter.h"
#include "confined/broker/grant_writer.h"

namespace bulkhead::broker {

// A file in memory with this content.
Result<Fd> make_stand_in(std::string_view content, mode_t mode);

// Changes to guarded files that are not made, although the server is told that they were. The user can judge
// a write only once its content is known, and git leaves a work tree in worse shape if it stops half way.
class HeldWrites {
 public:
  struct Reason {
    Judgement judgement;
    bool is_asked = false;  // Otherwise the change is dropped, and reported as refused.
    bool is_checkout = false;
  };

  HeldWrites(SandboxView& view, Reporter& reporter, bool asks)
      : view_(view), reporter_(reporter), asks_(asks) {}

  // Empty if such a change must simply fail.
  std::optional<Reason> reason_to_hold(const Place& place, const Judgement& judgement,
                                       const CallingThread& thread) const;

  // Whether the server has reason to believe that something is there.
  bool seems_to_exist(const Place& place) const;
  bool empty() const { return held_.empty(); }
  bool has_file(const std::string& path) const;
  bool has_any_inside(const std::string& folder) const;

  Result<Answer> open(const Place& place, const Reason& reason, int flags, mode_t mode);
  Result<Answer> put(const Place& place, const Reason& reason, std::string_view content, mode_t mode);
  Result<Answer> move(const Place& from, const Place& to, const Reason& reason);  // `from` is a held file.
  Result<Answer> remove(const Place& place, const Reason& reason);
  Result<Answer> make_folder(const Place& place, const Reason& reason);
  Result<Answer> set_mode(const std::string& path, mode_t mode) const;

  bool forget_folder(const std::string& path);  // False unless it is a held folder with nothing in it.

  void report();  // And forgets them.

 private:
  struct Held {
    Reason reason;
    Fd content;  // Not open for a deletion or a folder.
    bool is_folder = false;
  };

  Result<Answer> keep(const Place& place, Held held);
  void remove_stand_in_folder(const std::string& path, const Held& held) const;
  void refuse(const std::string& path, const Held& held);

  SandboxView& view_;
  Reporter& reporter_;
  const bool asks_;
  std::map<std::string, Held> held_;
};

}  // namespace bulkhead::broker
