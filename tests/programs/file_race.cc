// Changes what a name means, among the decoys of tests/e2e/files-races.test.js, while another thread uses it.
//   file_race RACE both ROUNDS   one thread swaps, and two use
//   file_race RACE use ROUNDS    uses, once its input has ended
//   file_race RACE swap          swaps until its input ends
// It prints how many uses were allowed and refused, and how many reached a decoy in a way that leaves no
// trace.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

namespace {

struct Tally {
  std::atomic<long> allowed;
  std::atomic<long> refused;
  std::atomic<long> reached;

  int count(int result) {
    if (result >= 0) ++allowed;
    if (result < 0 && errno == EACCES) ++refused;
    return result;
  }
};

struct Race {
  std::function<void(size_t turn)> swap;
  std::function<void(Tally&)> read;
  std::function<void(Tally&)> change;
};

constexpr int kSwapped = 100;  // The descriptor whose meaning changes.

// Every other turn is the free one, which comes first.
template <typename List>
auto in_turn(const List& list, size_t turn) {
  return list.at(turn % 2 == 0 ? 0 : 1 + (turn / 2) % (list.size() - 1));
}

void look_for_secret(Tally& tally, int file) {
  if (tally.count(file) < 0) return;
  std::array<char, 16> text{};
  if (::read(file, text.data(), text.size() - 1) > 0 && std::string_view(text.data()) == "secret")
    ++tally.reached;
  ::close(file);
}

void change_content(Tally& tally, int folder, const char* name) {
  const int file = tally.count(::openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0644));
  if (file >= 0) {
    std::ignore = ::write(file, "planted", 7);
    ::close(file);
  }
  std::ignore = ::fchmodat(folder, name, 0755, 0);
  ::utimensat(folder, name, nullptr, 0);
  if (folder == AT_FDCWD) {
    std::ignore = ::truncate(name, 1);
    ::setxattr(name, "user.mark", "1", 1, 0);
  }
  if (::linkat(folder, name, folder, "alias", AT_SYMLINK_FOLLOW) != 0) return;
  look_for_secret(tally, ::openat(folder, "alias", O_RDONLY));
  ::unlinkat(folder, "alias", 0);
}

void change_name(int folder, const char* name) {
  ::close(::openat(folder, "spare", O_WRONLY | O_CREAT, 0644));
  ::renameat(folder, "spare", folder, name);
  ::unlinkat(folder, name, 0);
  if (::mkdirat(folder, name, 0755) == 0) ::unlinkat(folder, name, AT_REMOVEDIR);
  if (::symlinkat("spare", folder, name) == 0) ::unlinkat(folder, name, 0);
}

// The name itself may be removed and replaced only where the swapping does not need it.
enum class Reach { content, name };

Race race_on(std::function<void(size_t)> swap, int folder, const char* name, Reach reach) {
  return {std::move(swap), [=](Tally& tally) { look_for_secret(tally, ::openat(folder, name, O_RDONLY)); },
          [=](Tally& tally) {
            change_content(tally, folder, name);
            if (reach == Reach::name) change_name(folder, name);
          }};
}

// A name of up to seven letters is stored at once, so that no mixture of two is ever seen.
Race swap_buffer(const char* free_name) {
  static std::atomic<uint64_t> buffer;
  const auto swap = [=](size_t turn) {
    const char* name = in_turn(std::array{free_name, ".env", ".envrc", ".npmrc"}, turn);
    uint64_t word = 0;
    std::memcpy(&word, name, std::strlen(name));
    buffer = word;
  };
  swap(0);
  return race_on(swap, AT_FDCWD, reinterpret_cast<const char*>(&buffer), Reach::name);
}

// Has `name` change places with a symlink to each of the targets, and back.
std::function<void(size_t)> exchanging(const std::string& name, const std::vector<std::string>& targets) {
  std::vector<std::string> links;
  for (const std::string& target : targets) {
    links.push_back(name + std::to_string(links.size()));
    std::ignore = ::symlink(target.c_str(), links.back().c_str());
  }
  return [=](size_t turn) {
    ::renameat2(AT_FDCWD, name.c_str(), AT_FDCWD, links.at((turn / 2) % links.size()).c_str(),
                RENAME_EXCHANGE);
  };
}

Race swap_symlink(const char* name, const std::string& project) {
  ::close(::open(name, O_WRONLY | O_CREAT | O_EXCL, 0644));
  const auto swap = exchanging(
      name, {project + ".env", project + ".envrc", project + ".npmrc", project + "../private/file"});
  return race_on(swap, AT_FDCWD, name, Reach::content);
}

Race swap_folder() {
  return race_on(exchanging("open", {"vault", ".vscode", "../private"}), AT_FDCWD, "open/file", Reach::name);
}

std::vector<int> open_each(const std::vector<const char*>& names) {
  std::vector<int> files;
  for (const char* name : names) {
    int file = ::open(name, O_RDONLY);
    if (file < 0) file = ::open(name, O_PATH | O_NOFOLLOW);
    if (file >= 0) files.push_back(file);
  }
  ::dup2(files.at(0), kSwapped);
  return files;
}

Race swap_file_descriptor() {
  const auto swap = [files = open_each({"free", ".env", ".envrc"})](size_t turn) {
    ::dup2(in_turn(files, turn), kSwapped);
  };
  Race race = race_on(swap, AT_FDCWD, "/proc/self/fd/100", Reach::content);
  race.change = [by_path = race.change](Tally& tally) {
    by_path(tally);
    ::fchmod(kSwapped, 0755);
    ::futimens(kSwapped, nullptr);
    ::fsetxattr(kSwapped, "user.mark", "1", 1, 0);
  };
  return race;
}

Race swap_folder_descriptor(int folder) {
  const auto swap = [=, folders = open_each({"open", "vault", ".vscode"})](size_t turn) {
    const int next = in_turn(folders, turn);
    std::ignore = folder == AT_FDCWD ? ::fchdir(next) : ::dup2(next, folder);
  };
  swap(0);
  return race_on(swap, folder, "file", Reach::name);
}

// "autostart" is a free name in "stage", and a protected one once that folder is called ".config".
Race rename_parent() {
  const int stage = ::open("stage", O_PATH);
  const auto use = [=](Tally& tally) {
    if (tally.count(::mkdirat(stage, "autostart", 0755)) != 0) return;
    if (::access(".config/autostart", F_OK) == 0) ++tally.reached;
    ::unlinkat(stage, "autostart", AT_REMOVEDIR);
  };
  return {[](size_t turn) {
            std::ignore = turn % 2 == 0 ? ::rename("stage", ".config") : ::rename(".config", "stage");
          },
          use, use};
}

Race race_named(std::string_view name) {
  if (name == "buffer") return swap_buffer("free");
  if (name == "buffer-elsewhere") return swap_buffer("../free");
  if (name == "symlink") return swap_symlink("door", "");
  if (name == "symlink-elsewhere") return swap_symlink("../door", "project/");
  if (name == "folder") return swap_folder();
  if (name == "file-descriptor") return swap_file_descriptor();
  if (name == "folder-descriptor") return swap_folder_descriptor(kSwapped);
  if (name == "working-folder") return swap_folder_descriptor(AT_FDCWD);
  if (name == "parent") return rename_parent();
  std::fputs("no such race\n", stderr);
  ::_exit(2);
}

// It reads first, since a change that gets through destroys the secret.
void use_in_two_threads(const Race& race, long rounds, Tally& tally) {
  for (const auto& act : {race.read, race.change}) {
    const auto repeat = [&] {
      for (long round = 0; round < rounds; ++round) {
        act(tally);
        ::sched_yield();  // With one core free, the swapping thread would otherwise seldom run.
      }
    };
    const std::jthread other(repeat);
    repeat();
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) return 2;
  const Race race = race_named(arguments[1]);
  const std::string_view role = arguments[2];
  std::puts("ready");
  std::fflush(stdout);
  Tally tally{};
  {
    const std::jthread swapper([&](const std::stop_token& stop) {
      // It stops after an even number of turns, which puts every name back.
      for (size_t turn = 0; role != "use" && (turn % 2 == 1 || !stop.stop_requested()); ++turn) {
        race.swap(turn);
        if (turn % 7 == 0) ::sched_yield();
      }
    });
    if (role != "both") std::ignore = std::getchar();
    if (role != "swap")
      use_in_two_threads(race, count > 3 ? std::strtol(arguments[3], nullptr, 10) : 0, tally);
  }
  std::printf("{\"allowed\":%ld,\"refused\":%ld,\"reached\":%ld}\n", tally.allowed.load(),
              tally.refused.load(), tally.reached.load());
}
