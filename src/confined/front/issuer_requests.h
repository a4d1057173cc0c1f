#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "lib/base/event_loop.h"
#include "lib/http/http_client.h"

namespace bulkhead::serve {

// A bounded queue of blocking requests to the issuer. They are made on threads that start when first needed,
// and their callbacks run on the event loop.
class IssuerRequests {
 public:
  // Runs on another thread, and returns what is then to be run on the loop.
  using Job = std::function<std::function<void()>(http::Client&)>;
  using Answered = std::function<void(Result<http::Fetched>)>;

  struct Post {
    net::Url url;
    std::string form;
    std::string authorization;  // The header's value, if there is one.
    std::string asker;          // The address of the stranger who caused it, if one did.
  };

  static Result<std::unique_ptr<IssuerRequests>> create(EventLoop& loop,
                                                        std::shared_ptr<http::Client> client);
  IssuerRequests(EventLoop& loop, std::shared_ptr<http::Client> client, Pipe wake);
  ~IssuerRequests();

  void run(Job job);

  // Answers within ten seconds. It fails at once, with EBUSY, if too many wait in all or for this asker.
  void post(Post request, Answered on_answer);

 private:
  struct Queue;

  void on_finished();

  std::shared_ptr<Queue> queue_;  // Shared with the threads, which may outlive this.
  Watch watch_;
  size_t threads_ = 0;
  size_t unfinished_ = 0;
  std::unordered_map<std::string, size_t> unfinished_by_asker_;
};

}  // namespace bulkhead::serve
