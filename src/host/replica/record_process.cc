#include "host/replica/record_process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <vector>

#include "host/replica/local_records.h"
#include "host/replica/shared_records.h"

namespace bulkhead::serve {
namespace {

Result<std::unique_ptr<RecordStore>> open_store(const RecordOrders& orders, const Caller& caller) {
  ::prctl(PR_SET_NAME, "bulkhead-users");
  ::setsid();  // Ctrl-C must reach only the supervisor: the front stores records while it drains.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("make this process undumpable");
  if (orders.shared == nullptr) return std::make_unique<LocalRecords>(caller.folders, orders.origin);
  return open_shared_records(*orders.shared, caller, orders.link_address, orders.lease);
}

Result<> answer_batches(RecordStore& store, const ipc::Channel& front) {
  for (;;) {
    const auto batch = TRY(front.receive<messages::RecordBatch>(ipc::Channel::kLargestMessage));
    TRY(front.send<Result<messages::BatchOutcome>>(store.run(batch)));
  }
}

}  // namespace

Result<Process> start_record_process(const RecordOrders& orders, const Caller& caller, ipc::Channel front) {
  auto report = TRY(ipc::Channel::make_pair());
  std::vector keep = {front.fd(), report.second.fd()};
  if (orders.shared != nullptr) keep.push_back(orders.shared->connection.get());
  Process process = TRY(fork_process(keep, [&] {
    // A service manager may signal every process at once.
    for (const int number : {SIGTERM, SIGINT}) std::signal(number, SIG_IGN);
    const auto store = open_store(orders, caller);
    if (!report.second.send<Result<>>(store ? Result<>() : Failure(store.error())) || !store) return 1;
    const Result<> ended = answer_batches(**store, front);
    if (ended.error().code != EPIPE) say_line(ended.error().message);
    return 0;
  }));
  report.second.close();
  const Result<> opened = TRY(report.first.receive<Result<>>());
  if (!opened) return Failure(opened.error());
  return process;
}

}  // namespace bulkhead::serve
