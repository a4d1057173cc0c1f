#include "confined/journal/confined_writer.h"

#include "lib/ipc/channel.h"

namespace bulkhead::journal {
namespace {

class MonitorStorage final : public Storage {
 public:
  MonitorStorage(Fd segment, Fd monitor) : segment_(std::move(segment)), monitor_(std::move(monitor)) {}

  Result<> write(std::string_view line, uint64_t offset) override {
    return write_at(segment_.get(), line, offset, "the journal");
  }

  Result<> make_room() override {
    TRY(monitor_.send<FileRequest>(FileRequest::segment));
    Result<Fd> answer = TRY(monitor_.receive<Result<Fd>>());
    if (!answer) return Failure(answer.error());
    segment_ = *std::move(answer);
    return {};
  }

  Result<> sync_soon() override { return monitor_.send<FileRequest>(FileRequest::sync); }

 private:
  Fd segment_;
  ipc::Channel monitor_;
};

}  // namespace

Writer confined_writer(Handout handout) {
  return {std::move(handout.chain),
          std::make_unique<MonitorStorage>(std::move(handout.segment), std::move(handout.monitor))};
}

}  // namespace bulkhead::journal
