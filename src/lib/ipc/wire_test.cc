#include "lib/ipc/wire.h"

#include <rapidcheck.h>
#include <sys/socket.h>
#include <unistd.h>

#include <limits>
#include <map>
#include <set>

#include "lib/ipc/channel.h"
#include "lib/ipc/packets.h"
#include "support/scratch.h"

namespace bulkhead::ipc {
namespace {

using testing::must;

enum class Colour { red, green };
constexpr auto spellings(Colour /*any*/) { return std::to_array<std::string_view>({"red", "green"}); }

struct Record {
  bool flag = false;
  Colour colour = Colour::red;
  int64_t number = 0;
  Strings words;
  std::map<std::string, uint16_t> ports;
  std::optional<std::string> note;
  std::variant<std::monostate, std::string> either;
  bool operator==(const Record&) const = default;
};

struct Short {
  std::string text;
  bool within_bounds() const { return text.size() <= 3; }
};

struct WithFile {
  Fd file;
};

template <typename T, typename Sent = T>
bool is_accepted(const std::type_identity_t<Sent>& sent) {
  return decode<T>(encode<Sent>(sent).bytes).has_value();
}

TEST(Wire, ARecordArrivesWholeOrNotAtAll) {
  EXPECT_TRUE(rc::check([](bool flag, int64_t number, const Strings& words,
                           const std::map<std::string, uint16_t>& ports, const std::string& note) {
    const Record record{flag, Colour::green, number, words, ports, note, note};
    const std::string bytes = encode<Record>(record).bytes;
    RC_ASSERT(decode<Record>(bytes).value() == record);
    RC_ASSERT(!decode<Record>(bytes.substr(0, *rc::gen::inRange<size_t>(0, bytes.size()))));
    RC_ASSERT(!decode<Record>(bytes + '\0'));
  }));
}

TEST(Wire, AValueOutOfRangeIsRefused) {
  EXPECT_TRUE(decode<bool>("\1") && decode<Colour>("\1") &&
              (decode<std::variant<bool, std::monostate>>("\1")));
  EXPECT_FALSE(decode<bool>("\2") || decode<Colour>("\2") ||
               (decode<std::variant<bool, std::monostate>>("\2")));
  EXPECT_EQ(decode<bool>("\2").error().code, EBADMSG);
  EXPECT_TRUE(is_accepted<std::vector<Short>>({{"abc"}}));
  EXPECT_FALSE(is_accepted<std::vector<Short>>({{"abcd"}}));
}

TEST(Wire, AKeyComesOnceAndInOrder) {
  EXPECT_TRUE((is_accepted<std::set<std::string>, Strings>({"a", "b"})));
  EXPECT_FALSE((is_accepted<std::set<std::string>, Strings>({"a", "a"})));
  EXPECT_FALSE((is_accepted<std::set<std::string>, Strings>({"b", "a"})));
}

TEST(Wire, FewBytesCannotClaimMuchMemory) {
  EXPECT_FALSE((is_accepted<Strings, uint32_t>(0xffffffff)));
  EXPECT_TRUE((is_accepted<std::vector<std::optional<Record>>, std::vector<bool>>(std::vector<bool>(100))));
  EXPECT_FALSE(
      (is_accepted<std::vector<std::optional<Record>>, std::vector<bool>>(std::vector<bool>(1'000'000))));
}

TEST(Wire, JsonHasALimitOfValues) {
  const auto nulls = [](uint32_t count) {
    return encode<Json>(JsonArray()).bytes.substr(0, 1) + encode<uint32_t>(count).bytes +
           std::string(count, '\0');
  };
  EXPECT_EQ(must(decode<Json>(nulls(1000))), Json(JsonArray(1000)));
  EXPECT_FALSE(decode<Json>(nulls(kMostJsonValues)));
}

TEST(Wire, AnErrorArrivesSafeToShow) {
  const Result<> sent = Failure(Error{"one\x1b[2J\ntwo", ENOENT, Fault::usage});
  const Error error = must(decode<Result<>>(encode<Result<>>(sent).bytes)).error();
  EXPECT_EQ(error.message, visible("one\x1b[2J") + "\ntwo");
  EXPECT_TRUE(error.code == ENOENT && error.fault == Fault::usage);
}

TEST(Wire, JsonIsRefusedUnlessItCanBeStored) {
  const Json plain = must(parse_json(R"({"a":[null,true,-1,18446744073709551615,0.5,"\u00e9"],"b":{}})"));
  EXPECT_EQ(must(decode<Json>(encode<Json>(plain).bytes)), plain);
  EXPECT_FALSE(is_accepted<Json>(Json("\xff")));
  EXPECT_FALSE(is_accepted<Json>(JsonObject{{"\xff", 1}}));
  EXPECT_FALSE(is_accepted<Json>(Json(std::numeric_limits<double>::infinity())));
  const auto nested = [](size_t depth) {
    return must(parse_json(std::string(depth, '[') + std::string(depth, ']')));
  };
  EXPECT_TRUE(is_accepted<Json>(nested(80)));
  EXPECT_FALSE(is_accepted<Json>(nested(81)));
  EXPECT_FALSE(decode<Json>(replace_all(encode<Json>(plain).bytes, "b", "a")));
}

TEST(Channel, CarriesDescriptorsThatTheTypeHasAndNoOthers) {
  const auto [left, right] = must(Channel::make_pair());
  Pipe pipe = must(make_pipe());
  must(left.send<WithFile>({std::move(pipe.write)}));
  must(write_all(must(right.receive<WithFile>()).file.get(), "x"));
  char byte = 0;
  EXPECT_EQ(::read(pipe.read.get(), &byte, 1), 1);

  must(left.send<WithFile>({std::move(pipe.read)}));
  EXPECT_EQ(right.receive<bool>().error().code, EBADMSG);
  EXPECT_FALSE(decode<WithFile>("\1"));
}

TEST(Channel, CarriesNothingAfterAMalformedMessage) {
  for (const size_t limit : {size_t{4}, Channel::kUsualLimit}) {
    const auto [left, right] = must(Channel::make_pair());
    must(left.send<Short>({""}));
    must(left.send<Short>({"too long"}));
    must(left.send<Short>({""}));
    EXPECT_TRUE(right.receive<Short>(limit));
    EXPECT_EQ(right.receive<Short>(limit).error().code, EBADMSG);
    EXPECT_FALSE(left.send<Short>({""}));
    EXPECT_FALSE(right.receive<Short>(limit));
  }
}

TEST(Channel, APeerThatStallsInAMessageDoesNotHoldTheOther) {
  auto [left, right] = must(Channel::make_pair());
  must(right.limit_stalls(std::chrono::milliseconds(5)));
  must(left.send<bool>(true));
  EXPECT_TRUE(must(right.receive<bool>()));
  must(write_all(left.fd(), "\1"));
  EXPECT_EQ(right.receive<bool>().error().code, ETIMEDOUT);
  EXPECT_EQ(right.send<std::string>(std::string(size_t{16} << 20, 'x')).error().code, ETIMEDOUT);
}

TEST(Channel, TellsAnEndFromASilence) {
  auto [left, right] = must(Channel::make_pair());
  must(write_all(left.fd(), "\1"));
  right.set_deadline(std::chrono::steady_clock::now() + std::chrono::milliseconds(5));
  EXPECT_EQ(right.receive<bool>().error().code, ETIMEDOUT);
  left.close();
  right.set_deadline(std::chrono::steady_clock::now() + std::chrono::minutes(1));
  EXPECT_EQ(right.receive<bool>().error().code, EPIPE);
}

TEST(Packets, AreDecodedAsStrictly) {
  const auto [left, right] = must(make_socket_pair(SOCK_SEQPACKET));
  EXPECT_FALSE(must(receive_packet<Short>(right.get())));
  must(send_packet<Short>(left.get(), {"abc"}));
  must(send_packet<Short>(left.get(), {"abcd"}));
  EXPECT_EQ(must(receive_packet<Short>(right.get())).value().text, "abc");
  EXPECT_EQ(receive_packet<Short>(right.get()).error().code, EBADMSG);
}

}  // namespace
}  // namespace bulkhead::ipc
