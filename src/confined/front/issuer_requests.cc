#include "confined/front/issuer_requests.h"

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

namespace bulkhead::serve {
namespace {

constexpr size_t kMostThreads = 8;
constexpr size_t kMostUnfinished = 2048;
constexpr size_t kMostUnfinishedForAsker = 256;
constexpr size_t kLargestIssuerAnswer = 256 << 10;
constexpr auto kAnswerTime = std::chrono::seconds(10);

Result<http::Fetched> post_form(http::Client& client, const IssuerRequests::Post& post,
                                net::Deadline deadline) {
  if (net::deadline_in(std::chrono::seconds(0)) >= deadline) return fail("the issuer is too slow");
  // The operator named the issuer, so it may be on a private network.
  http::Outgoing request{.method = "POST",
                         .url = post.url,
                         .body = post.form,
                         .reach = net::Reach::private_too,
                         .deadline = deadline};
  request.headers.add("Content-Type", "application/x-www-form-urlencoded");
  request.headers.add("Accept", "application/json");
  if (!post.authorization.empty()) request.headers.add("Authorization", post.authorization);
  return client.fetch(request, kLargestIssuerAnswer);
}

}  // namespace

struct IssuerRequests::Queue {
  void work() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !jobs.empty(); });
      if (closed) return;
      Job job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      auto callback = job(*client);
      lock.lock();
      if (finished.empty()) std::ignore = write_all(wake.write.get(), "!");
      finished.push_back(std::move(callback));
    }
  }

  std::shared_ptr<http::Client> client;
  Pipe wake;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  std::deque<std::function<void()>> finished;
  bool closed = false;
};

Result<std::unique_ptr<IssuerRequests>> IssuerRequests::create(EventLoop& loop,
                                                               std::shared_ptr<http::Client> client) {
  Pipe wake = TRY(make_pipe());
  return std::make_unique<IssuerRequests>(loop, std::move(client), std::move(wake));
}

IssuerRequests::IssuerRequests(EventLoop& loop, std::shared_ptr<http::Client> client, Pipe wake)
    : queue_(std::make_shared<Queue>()),
      watch_(loop, wake.read.get(), Watch::kRead, [this](uint32_t) { on_finished(); }) {
  queue_->client = std::move(client);
  queue_->wake = std::move(wake);
}

IssuerRequests::~IssuerRequests() {
  const std::lock_guard lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_all();
}

void IssuerRequests::run(Job job) {
  if (++unfinished_ > threads_ && threads_ < kMostThreads) {
    ++threads_;
    std::thread([queue = queue_] { queue->work(); }).detach();
  }
  const std::lock_guard lock(queue_->mutex);
  queue_->jobs.push_back(std::move(job));
  queue_->changed.notify_one();
}

void IssuerRequests::post(Post request, Answered on_answer) {
  const auto counted = unfinished_by_asker_.find(request.asker);
  const bool greedy = !request.asker.empty() && counted != unfinished_by_asker_.end() &&
                      counted->second >= kMostUnfinishedForAsker;
  if (greedy || unfinished_ >= kMostUnfinished)
    return on_answer(Failure(Error{"too many requests wait for the issuer", EBUSY}));
  ++unfinished_by_asker_[request.asker];
  run([this, request = std::move(request), on_answer = std::move(on_answer),
       deadline = net::deadline_in(kAnswerTime)](http::Client& client) mutable {
    // `on_answer` is moved on, so that what it holds is released on the loop's thread.
    return [this, asker = request.asker, on_answer = std::exchange(on_answer, nullptr),
            answer = post_form(client, request, deadline)] {
      if (--unfinished_by_asker_[asker] == 0) unfinished_by_asker_.erase(asker);
      on_answer(answer);
    };
  });
}

void IssuerRequests::on_finished() {
  char signal = 0;
  if (::read(queue_->wake.read.get(), &signal, 1) != 1) return;
  std::unique_lock lock(queue_->mutex);
  const auto finished = std::exchange(queue_->finished, {});
  lock.unlock();
  unfinished_ -= finished.size();
  for (const auto& callback : finished) callback();
}

}  // namespace bulkhead::serve
