#pragma once

#include <list>
#include <optional>
#include <string>

#include "host/state/document_stamps.h"
#include "host/state/document_table.h"
#include "lib/base/event_loop.h"

namespace bulkhead::state {

// Answers lib/store's requests, one statement at a time over one connection. A client that holds a lock, or
// waits for one, delays nobody else.
class DocumentServer {
 public:
  // `has_connected` is set by each connect of `database`.
  DocumentServer(postgres::Connection& database, bool& has_connected, Sealer sealer,
                 const std::string& shared)
      : database_(database),
        is_behind_(has_connected),
        table_(database, std::move(sealer)),
        stamps_(shared) {}

  // Ends only if the database refuses this replica for good when it is first reached.
  Error run(int listener);

 private:
  enum class Stage { asking, waiting, holding, writing, done };

  struct Client {
    ipc::Channel channel;
    Stage stage = Stage::asking;
    Clock::time_point deadline;  // Of the stage.
    store::Lock lock;
    Revision holder = 0;
    store::Content content;  // What is to be written.
  };

  void wait_and_serve(int listener);
  void accept_clients(int listener);
  void take_request(Client& client);
  Result<store::Content> read(const std::string& name);
  void grant_locks();
  void try_lock(Client& client);
  void try_write(Client& client);
  void finish(Client& client);
  Result<> keep_up();

  template <typename Statement>
  auto attempt(const Statement& statement) -> decltype(statement());
  template <typename Reply>
  void answer(Client& client, Result<Reply> reply);

  postgres::Connection& database_;
  bool& is_behind_;  // Changes may have been missed.
  DocumentTable table_;
  DocumentStamps stamps_;
  std::list<Client> clients_;  // Oldest first.
  std::optional<Error> outage_;
  bool was_reached_ = false;
  Clock::time_point outage_began_;
  Clock::time_point resting_until_;
  Clock::time_point next_lock_attempt_;
  Clock::time_point next_round_;
  Clock::time_point caught_up_;
  Clock::time_point next_tidying_;
};

}  // namespace bulkhead::state
