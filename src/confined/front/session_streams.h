#pragma once

#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "confined/front/refusal.h"
#include "confined/front/reply_stream.h"

namespace bulkhead::serve {

// The streams of a legacy session that a GET can take up: the one for messages that belong to no request, and
// those of calls whose connection broke.
class SessionStreams {
 public:
  void open(std::string version, std::shared_ptr<const Admission> admission);
  const std::string& version() const { return version_; }  // Empty until the session has agreed on one.

  std::shared_ptr<ReplyStream> make(http::Reply reply, std::shared_ptr<const Admission> admission,
                                    Strings request_ids, http::Headers headers = {}) const;

  // Takes a GET. `of_open_calls` are the streams that are not yet finished.
  Checked<> attach(const http::Reply& reply, const std::shared_ptr<const Admission>& admission,
                   std::string_view last_event, std::vector<std::shared_ptr<ReplyStream>> of_open_calls);
  void keep_for_resumption(std::shared_ptr<ReplyStream> stream);
  void close();

  const std::shared_ptr<ReplyStream>& standalone() const { return standalone_; }  // Null until it is open.
  bool is_listening() const { return standalone_ && standalone_->connected(); }

 private:
  void attach_standalone(const http::Reply& reply, const std::shared_ptr<const Admission>& admission);

  std::string version_;
  std::shared_ptr<ReplyStream> standalone_;
  std::list<std::shared_ptr<ReplyStream>> finished_;  // The newest first.
};

}  // namespace bulkhead::serve
