#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "confined/gate/call_forms.h"
#include "confined/gate/catalog_set.h"
#include "confined/gate/server_connection.h"

namespace bulkhead::gate {

// Asks in the client about tools that the server has enabled while it runs, as servers with toolsets do. The
// call that enabled them, and any listing, waits for the answer, so that the model's next step finds them.
// The monitor words the question, and pins the tools.
class LateTools {
 public:
  struct Parts {
    Scheduler& scheduler;
    MonitorPort& monitor;
    ClientConnection& client;
    ServerConnection& server;
    Reporter& reporter;
    CatalogSet& catalogs;
    ExchangeTable& exchanges;
    CallForms& forms;
  };
  using Resume = std::function<void(Exchange&)>;

  explicit LateTools(const Parts& parts) : parts_(parts) {}

  // Whether the server's answer to this tool call or listing of tools should go through hold().
  bool concerns(const Exchange& exchange) const;
  // Calls `resume` once there is nothing to wait for, which may be at once.
  void hold(Exchange& exchange, Resume resume);

  // Closes the question if it has been answered elsewhere.
  void settle();
  // The server has ended, and the answers that it gave must not be lost.
  void release_all();

 private:
  struct Held {
    ExchangeTable::Handle handle;
    Resume resume;
    std::unique_ptr<Scheduler::Timeout> patience;
  };

  void ask(uint64_t serial);
  void wait(uint64_t serial, Clock::duration patience);
  void take_form_answer(const FormAnswer& answer);
  void release(uint64_t serial);

  Parts parts_;
  std::map<uint64_t, Held> held_;  // By the exchange's serial.
  bool is_asking_ = false;
  std::string form_id_;
  Clock::time_point shown_;
};

}  // namespace bulkhead::gate
