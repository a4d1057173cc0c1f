#include "tools/undo/undo.h"

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "host/changes/change_retention.h"
#include "host/changes/stored_sets.h"
#include "lib/changes/store_usage.h"
#include "support/recorded_project.h"

namespace bulkhead::undo {
namespace {

using ::testing::HasSubstr;
using testing::must;
using testing::obstacles_in;

class Undo : public ::testing::Test, public testing::RecordedProject {
 protected:
  uint64_t stored() const {
    uint64_t space = 0;
    for (const std::string& folder : changes::list_recordings(changes::store_folder(folders))) {
      for (const changes::SetFiles& set : changes::list_sets(folder)) space += set.space;
    }
    return space;
  }

  // Each path with its note and its lines.
  std::string shown(const std::string& id) const {
    std::string text;
    for (const ChangedPath& path : must(describe_change(folders, {.id = id})).paths) {
      text += fmt::format("{} {} ({})", spelling(path.effect), file_name(path.path), path.note);
      for (const auto& [sign, line] : path.diff) text += fmt::format(" [{}{}]", sign, line);
      text += "\n";
    }
    return text;
  }

  // What a recorder that has been taken over might write: that `path` was a file with this content, and is
  // gone.
  void forge(const std::string& path, std::string_view content, mode_t mode = 0644) {
    start();
    const changes::State was{
        .kind = changes::State::Kind::file, .mode = mode, .links = 1, .stamp = {.size = content.size()}};
    std::string log(changes::kLogStart);
    changes::append_record(log, changes::record::Before{path, was});
    changes::append_record(log, changes::record::Content{was.stamp, {.size = content.size()}});
    changes::append_record(log, changes::record::After{});
    changes::append_record(log, changes::record::Ended{.time = changes::unix_nanoseconds()});
    must(replace_file(recording->folder() + "/1.log", log));
    must(replace_file(recording->folder() + "/1.pack", content));
  }

  void tidy_after(uint64_t hours) const {
    const std::string store = changes::store_folder(folders);
    changes::tidy_store(store, must(open_file(store + "/usage", O_RDWR)).get(), policy.undo,
                        changes::unix_nanoseconds() + (hours * 3'600'000'000'000));
  }

  const std::string large = std::string(1 << 20, 'x');
};

TEST_F(Undo, ADeletedTreeComesBackWithItsModesLinksAndTimes) {
  put("src/run.sh", "#!/bin/sh\n", 0755);
  put("src/-odd\n\xff name", "odd");
  must(make_folders(at("src/empty"), 0750));
  ASSERT_EQ(::link(at("src/run.sh").c_str(), at("src/again.sh").c_str()), 0);
  ASSERT_EQ(::symlink("/nowhere", at("src/link").c_str()), 0);
  const Tree first = tree();
  const uint64_t modified = state("src/run.sh").stamp.modified;
  call([&] { remove_all("src"); });
  EXPECT_EQ(sealed->paths, 6);
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(tree(), first);
  EXPECT_EQ(state("src/run.sh").stamp.file, state("src/again.sh").stamp.file);
  EXPECT_EQ(state("src/run.sh").stamp.modified, modified);
}

TEST_F(Undo, WithNoArgumentItStepsBackThroughTheCalls) {
  put("a", "0");
  const std::string first = call([&] { write("a", "1"); });
  call([&] { write("a", "2"); });
  undo();
  EXPECT_EQ(read("a"), "1");
  const Outcome second = undo();
  EXPECT_EQ(read("a"), "0");
  EXPECT_TRUE(plan().changes.empty());
  undo({.id = second.id});
  EXPECT_EQ(read("a"), "1");
  EXPECT_EQ(plan().changes.at(0).id, first);
}

TEST_F(Undo, ALaterEditIsOverwrittenOnlyAsItWasShown) {
  put("a", "first\n");
  put("b", "first\n");
  call([&] { write("a", "server\n") && write("b", "server\n"); });
  // Of the same size and with the same mtime.
  struct stat status{};
  ASSERT_EQ(::stat(at("a").c_str(), &status), 0);
  for (const uint64_t changed = state("a").stamp.changed; state("a").stamp.changed == changed;)
    put("a", "person\n");
  ::utimensat(AT_FDCWD, at("a").c_str(), std::array{status.st_atim, status.st_mtim}.data(), 0);

  const Plan seen = plan();
  EXPECT_EQ(seen.steps.at(0).diff, (std::vector<trust::DiffLine>{{'-', "person"}, {'+', "first"}}));
  EXPECT_EQ(obstacles_in(undo().left), "a: edited");
  EXPECT_EQ(read("a") + read("b"), "person\nfirst\n");

  put("a", "edited again\n");
  const Selection same{.id = seen.changes.at(0).id};
  EXPECT_NE(plan(same).fingerprint, seen.fingerprint);
  EXPECT_EQ(obstacles_in(must(apply_undo(folders, policy, seen, Conflicts::overwrite)).left), "a: edited");
  const Outcome forced = undo(same, Conflicts::overwrite);
  EXPECT_EQ(read("a"), "first\n");
  undo({.id = forced.id});
  EXPECT_EQ(read("a"), "edited again\n");
}

TEST_F(Undo, AnEditBetweenTwoCallsIsAConflictToo) {
  put("a", "0");
  put("b", "0");
  call([&] { write("a", "1") && write("b", "1"); });
  put("a", "the user's");
  call([&] { write("a", "2") && write("b", "2"); });
  EXPECT_EQ(obstacles_in(plan({.since = 1}).steps), "a: edited");
}

TEST_F(Undo, OnePathCanBeTakenBackAlone) {
  put("a", "0");
  put("ab", "0");
  call([&] { write("a", "1") && write("ab", "1"); });
  undo({.paths = {at("a")}});
  EXPECT_EQ(read("a") + read("ab"), "01");
  EXPECT_FALSE(list().back().is_undone);
}

TEST_F(Undo, WhatEndsAsItBeganIsNoChange) {
  put("a", "0");
  put("big", large);
  const std::string id = call([&] { write("a", "1"); });
  EXPECT_EQ(call([&] {
              open("big", O_RDWR) && write("a", "1") && write("temporary", large) && remove("temporary");
            }),
            "");
  EXPECT_LT(stored(), large.size());
  EXPECT_EQ(list().size(), 1);
  EXPECT_EQ(obstacles_in(undo({.id = id}).left), "");
  EXPECT_EQ(read("a"), "0");
}

TEST_F(Undo, AMoveOrANewModeCopiesNothing) {
  put("data/big", large);
  const changes::FileId file = state("data/big").stamp.file;
  const Tree first = tree();
  const std::string id = call([&] { move("data", "other"); });
  EXPECT_THAT(shown(id), HasSubstr("deleted big (moved to ~/project/other/big)"));
  EXPECT_EQ(shown(call([&] { chmod("other/big", 0600); })), "mode big (mode 644 to 600)\n");
  undo();
  undo();
  EXPECT_EQ(tree(), first);
  EXPECT_EQ(state("data/big").stamp.file, file);
  EXPECT_LT(stored(), large.size());
}

TEST_F(Undo, AMovedFilesContentIsFoundInALaterChange) {
  put("a", "precious");
  const std::string id = call([&] { move("a", "b"); });
  call([&] { move("b", "c"); });
  start();
  call([&] { remove("c"); });
  EXPECT_EQ(obstacles_in(undo({.id = id}).left), "");
  EXPECT_EQ(read("a"), "precious");
}

TEST_F(Undo, AMovedFileThatWasThenEditedGoesBackWithItsEdits) {
  put("a", "first");
  call([&] { move("a", "b"); });
  put("b", "first, and more");
  EXPECT_EQ(obstacles_in(undo().left), "");
  EXPECT_EQ(tree(), (Tree{{"a", "1 644 first, and more"}}));
}

TEST_F(Undo, AFileThatStaysOpenIsKeptForEachCall) {
  for (const std::string& start : {std::string("0"), large}) {
    put("db", start);
    Fd file;
    EXPECT_EQ(call([&] { file = open("db", O_RDWR | O_APPEND); }), "");
    EXPECT_TRUE(recorder->has_open_files());
    call([&] { must(write_all(file.get(), "1")); });
    const uint64_t space = stored();
    EXPECT_EQ(call([] {}), "");
    EXPECT_EQ(stored(), space);
    const std::string id = call([&] { must(write_all(file.get(), "2")); });
    EXPECT_TRUE(list().at(0).is_finished);
    EXPECT_EQ(obstacles_in(plan().steps), "db: in-use");
    file.close();
    EXPECT_EQ(call([] {}), "");
    EXPECT_FALSE(recorder->has_open_files());
    undo({.id = id});
    EXPECT_TRUE(read("db") == start + "1");
  }
}

TEST_F(Undo, AWriteThroughOneNameIsUndoneForAll) {
  put("a", "first");
  must(make_folders(at("build")));
  call([&] { link("a", "build/a"); });
  call([&] { write("build/a", "spoilt"); });
  undo();
  EXPECT_EQ(read("a"), "first");
}

TEST_F(Undo, AFileThatWasWrittenAndRemovedUnderOneNameIsRepairedUnderTheOther) {
  put("a", "first");
  ASSERT_EQ(::link(at("a").c_str(), at("b").c_str()), 0);
  call([&] { write("a", "spoilt") && remove("a"); });
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(read("b"), "first");
  call([&] { remove("a"); });
  undo();
  EXPECT_EQ(state("a").stamp.file, state("b").stamp.file);
}

TEST_F(Undo, AFileThatWasMovedOverItsEqualGoesBack) {
  put("a", "same");
  put("b", "same");
  const Tree first = tree();
  call([&] { move("a", "b"); });
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, APythonEnvironmentIsNoHiddenFile) {
  put(".env/pyvenv.cfg", "home");
  const Tree first = tree();
  call([&] { remove_all(".env"); });
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, HolesStayHoles) {
  policy.undo.max_size = 8 << 20;
  put("disk", "start");
  must(write_at(must(open_file(at("disk"), O_WRONLY)).get(), "end", uint64_t{64} << 20, "disk"));
  call([&] { remove("disk"); });
  EXPECT_TRUE(undo().is_complete());
  struct stat status{};
  ASSERT_EQ(::stat(at("disk").c_str(), &status), 0);
  EXPECT_LT(status.st_blocks, 1000);
  EXPECT_TRUE(read("disk") == "start" + std::string((64 << 20) - 5, '\0') + "end");
}

TEST_F(Undo, SkippedFoldersAreNamedAndHideNothingThatIsMovedIntoThem) {
  put("src/a", "precious");
  put("node_modules/b", "made again");
  call([&] {
    remove("node_modules/b");
    move("src", "build");
  });
  call([&] { remove_all("build"); });
  EXPECT_THAT(list().back().skipped, ::testing::Contains(at("node_modules")));
  EXPECT_TRUE(undo({.since = 1}).is_complete());
  EXPECT_EQ(tree(), (Tree{{"node_modules", "2 755 "}, {"src", "2 755 "}, {"src/a", "1 644 precious"}}));
}

TEST_F(Undo, ASkippedFolderMovesBackWithItsParent) {
  put("app/node_modules/x/index.js", "code");
  const Tree first = tree();
  call([&] { move("app", "moved"); });
  EXPECT_EQ(sealed->paths, 4);
  EXPECT_EQ(obstacles_in(undo().left), "");
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, GitsObjectsStayUnlessTheWholeRepositoryGoes) {
  origin.protection.unprotect = {".git"};
  const std::string created = call([&] {
    mkdir(".git") && mkdir(".git/objects") && write(".git/objects/1", "1") && write(".git/config", "");
  });
  call([&] { write(".git/objects/2", "2") && write(".git/HEAD", "2"); });
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(read(".git/objects/2") + read(".git/HEAD"), "2(unreadable)");
  ASSERT_EQ(::unlink(at(".git/objects/2").c_str()), 0);
  undo({.id = created});
  EXPECT_EQ(tree(), Tree());
}

TEST_F(Undo, ANewFolderStaysIfItHoldsTheUsersFiles) {
  call([&] { mkdir("new") && write("new/server", "1"); });
  put("new/user", "2");
  const Outcome outcome = undo();
  EXPECT_EQ(obstacles_in(outcome.left), "new: not-empty");
  EXPECT_TRUE(outcome.is_complete());
  EXPECT_EQ(tree(), (Tree{{"new", "2 755 "}, {"new/user", "1 644 2"}}));
}

TEST_F(Undo, NoPlantedSymlinkIsFollowed) {
  const std::string decoy = scratch.write("outside/a", "decoy");
  put("folder/a", "first");
  put("b", "first");
  const std::string id = call([&] { remove("folder/a") && remove("b"); });
  call([&] { remove("folder") && symlink(parent_path(decoy), "folder") && symlink(decoy, "b"); });
  EXPECT_EQ(obstacles_in(undo({.id = id}, Conflicts::overwrite).left), "a: blocked");
  EXPECT_EQ(tree().at("b"), "1 644 first");
  EXPECT_EQ(obstacles_in(undo({.since = 1}).left), "");
  EXPECT_EQ(read("folder/a"), "first");
  EXPECT_EQ(must(read_file(decoy)), "decoy");
}

TEST_F(Undo, AForgedRecordPlantsNothingOutsideTheGrantsNorAHiddenFile) {
  origin.protection.credentials = {at(".ssh")};
  for (const std::string& path : {scratch.path("outside"), at("../outside"), root + "-beside",
                                  at(".ssh/authorized_keys"), at(".env")}) {
    forge(path, "planted");
    undo({}, Conflicts::overwrite);
    EXPECT_FALSE(path_exists(path)) << path;
  }
  forge(at("plain"), "planted", 06755);
  undo();
  EXPECT_EQ(tree(), (Tree{{"plain", "1 755 planted"}}));
}

TEST_F(Undo, AProtectedFileIsPutBackOnlyOnceItHasBeenShown) {
  forge(at(".git/hooks/pre-commit"), "planted\n");
  EXPECT_EQ(plan().steps.at(0).diff, (std::vector<trust::DiffLine>{{'+', "planted"}}));
  EXPECT_EQ(obstacles_in(undo().left), "pre-commit: protected");
  EXPECT_EQ(tree(), Tree());
  undo({.id = list().at(0).id}, Conflicts::overwrite);
  EXPECT_EQ(read(".git/hooks/pre-commit"), "planted\n");
}

TEST_F(Undo, NoSymlinkInTheStoreIsFollowed) {
  forge(at("copy"), "123456");
  const std::string pack = recording->folder() + "/1.pack";
  ASSERT_EQ(::unlink(pack.c_str()), 0);
  ASSERT_EQ(::symlink(scratch.write("secret", "secret").c_str(), pack.c_str()), 0);
  ASSERT_EQ(::mkfifo((recording->folder() + "/2.log").c_str(), 0600), 0);
  EXPECT_EQ(obstacles_in(undo().left), "copy: not-kept");
  EXPECT_THAT(list_changes(folders, {}, 10).problems.at(0), HasSubstr("2.log is not a regular file"));
}

TEST_F(Undo, ASetThatWasNeverSealedOverwritesNothingUnasked) {
  put("deleted", "0");
  put("written", "0");
  start();
  remove("deleted");
  write("written", "12");
  stop();
  EXPECT_FALSE(list().at(0).is_finished);
  EXPECT_EQ(obstacles_in(undo().left), "written: unfinished");
  EXPECT_EQ(read("deleted") + read("written"), "012");
}

TEST_F(Undo, SetsOfOneCallOrOneCommandAreOneChange) {
  const std::string id = call([&] { write("a", "1"); });
  --calls;
  start();
  EXPECT_EQ(call([&] { write("b", "1"); }), id);
  EXPECT_EQ(list().at(0).added, 2);
  EXPECT_EQ(describe_cause(list().at(0)), "files #1 tool");
  EXPECT_EQ(plan({.since = list().at(0).time}).steps.size(), 2);

  EXPECT_NE(call([&] {
              recorder->set_causes({{1, "x"}, {2, "y"}});
              write("c", "1");
            }),
            id);
  EXPECT_EQ(describe_cause(list().at(0)), "files #1 x or #2 y");

  origin.is_command = true;
  start();
  EXPECT_EQ(call([&] { write("d", "1"); }), call([&] { write("e", "1"); }));
  EXPECT_EQ(list().size(), 3);
}

TEST_F(Undo, ACallTooLargeForTheRecordersMemoryIsStillOneChange) {
  put("first", "1");
  put("last", "2");
  const Tree first = tree();
  const std::string missing = at(replace_all(std::string(30, '/'), "/", std::string(120, 'x') + "/"));
  const std::string id = call([&] {
    remove("first");
    for (int count = 0; count < 15'000; ++count) recorder->will_change(fmt::format("{}{}", missing, count));
    remove("last");
  });
  EXPECT_EQ(changes::list_sets(parent_path(recording->folder())).size(), 2);
  EXPECT_EQ(sealed->paths, 2);
  undo({.id = id});
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, OnlyThisProjectsChangesAreSelected) {
  origin.workspace = "";
  origin.roots = {scratch.path()};
  call([&] { write("a", "1"); });
  EXPECT_EQ(list({.project = root}).size(), 1);
  EXPECT_EQ(list({.project = scratch.path("other")}).size(), 0);
  EXPECT_EQ(list({.server = "other"}).size(), 0);
  EXPECT_EQ(list({.since = unix_milliseconds() + 1000}).size(), 0);
}

TEST_F(Undo, DiffsShowTextSafelyAndSayWhatTheyLeaveOut) {
  put("binary", std::string("\0a", 2));
  put("newline", "a\n");
  put("text", "one\ntwo\n");
  const std::string id = call([&] {
    write("binary", std::string("\0bc", 3)) && write("newline", "a") && write("text", "one\n\x1b[2J\n") &&
        symlink("text", "link");
  });
  call([&] { write("text", "later"); });
  EXPECT_EQ(shown(id),
            "modified binary (binary: 2 to 3 bytes)\nadded link (symlink to text)\nmodified newline (only "
            "the final newline differs)\n"
            "modified text () [ one] [-two] [+" +
                visible("\x1b[2J") + "]\n");
}

TEST_F(Undo, EditsFarApartInALongFileAreShownAlone) {
  std::string text;
  for (int line = 0; line < 10'000; ++line) text += fmt::format("line {}\n}}\n", line);
  put("long", text);
  const std::string id =
      call([&] { write("long", replace_all(replace_all(text, "line 7\n", ""), "line 9000\n", "new\n")); });
  auto lines = must(describe_change(folders, {.id = id})).paths.at(0).diff;
  std::erase_if(lines, [](const trust::DiffLine& line) { return line.sign == ' ' || line.sign == '@'; });
  EXPECT_EQ(lines, (std::vector<trust::DiffLine>{{'-', "line 7"}, {'-', "line 9000"}, {'+', "new"}}));
}

TEST_F(Undo, JunkNeitherPushesOutNorCrowdsOutTheUsersFiles) {
  policy.undo.max_size = 4 << 20;
  put("early", "precious");
  put("late", std::string(100'000, 'p'));
  const std::string early = call([&] { remove("early"); });
  for (size_t size = large.size(); size > 2000; size /= 2) {
    for (int round = 0; round < 4; ++round) {
      call([&] { write("junk", large.substr(0, size)); });
      call([&] { remove("junk"); });
    }
  }
  EXPECT_EQ(sealed->not_kept.at(0).why, changes::NotKept::Why::store_full);
  tidy_after(23);
  const std::string late = call([&] { remove("late"); });
  EXPECT_EQ(sealed->lost, 0);
  EXPECT_LE(stored(), policy.undo.max_size);
  EXPECT_TRUE(undo({.id = early}).is_complete() && undo({.id = late}).is_complete());
  EXPECT_EQ(read("early").size() + read("late").size(), 100'008);

  tidy_after(25);
  EXPECT_LE(stored(), policy.undo.max_size / 2);
  EXPECT_LT(changes::read_usage(recording->usage()) - stored(), 50'000);
}

TEST_F(Undo, CopiesOfFilesThatLoseNothingDoNotCrowdOutTheUsersFiles) {
  policy.undo.max_size = 4 << 20;
  const std::string bytes(100'000, 'p');
  const std::vector<std::function<void(const std::string&, int)>> tricks = {
      [&](const std::string& name, int) { open(name, O_RDWR); },
      [&](const std::string& name, int round) { open(name, O_RDWR) && chmod(name, 0600 + (round % 2)); },
      [&](const std::string& name, int) { remove(name + "-too") || link(name, name + "-too"); },
      [&](const std::string& name, int round) {
        const std::string from = round == 0 ? name : fmt::format("{}-{}", name, round);
        open(from, O_RDWR) && move(from, fmt::format("{}-{}", name, round + 1));
      }};
  for (size_t trick = 0; trick < tricks.size(); ++trick) {
    const std::string name = std::to_string(trick);
    put(name, bytes);
    put("victim", bytes);
    for (int round = 0; round < 80; ++round) {
      call([&] {
        tricks[trick](name, round);
        write("junk", std::to_string(round));
      });
    }
    call([&] { remove("victim"); });
    EXPECT_EQ(sealed->lost, 0) << trick;
    stop();
    std::filesystem::remove_all(changes::store_folder(folders));
  }
}

TEST_F(Undo, WhatIsNeededOutlivesTheCopiesOfUnchangedFiles) {
  put("a", "first");
  put("b", "second");
  put("unchanged", std::string(100'000, 'u'));
  const Tree first = tree();
  call([&] { move("unchanged", "moved"); });
  call([&] { write("a", "spoilt") && open("moved", O_RDWR) && remove("b"); });
  EXPECT_LT(stored(), 50'000);
  EXPECT_TRUE(undo({.since = 1}).is_complete());
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, AnOpenFileIsFollowedWhenItLosesTheNameByWhichItWasOpened) {
  must(make_folders(at("build")));
  const std::vector<std::function<void()>> losses = {
      [&] { remove("second"); }, [&] { write("other", "") && move("other", "second") && remove("second"); },
      [&] { move("second", "build/second") && remove("build/second"); }};
  for (const auto& lose_name : losses) {
    // Each bit puts a seal between two of the steps.
    for (int seals = 0; seals < 4; ++seals) {
      put("a", "precious");
      Fd file;
      call([&] {
        link("a", "second");
        if ((seals & 1) != 0) recorder->seal();
        file = open("second", O_RDWR);
        if ((seals & 2) != 0) recorder->seal();
        lose_name();
      });
      const std::string id = call([&] {
        ASSERT_EQ(::ftruncate(file.get(), 0), 0);
        file.close();
      });
      ASSERT_NE(id, "") << seals;
      undo({.id = id});
      EXPECT_EQ(read("a"), "precious");
    }
  }
}

TEST_F(Undo, NoProtectedNameComesOutOfASkippedFolderUnshown) {
  origin.protection.unprotect = {"dist/.vscode"};
  for (const auto& [place, planted] : {std::pair("site/.cache", "p/.envrc"),
                                       {"site-packages/q/build", ".envrc"},
                                       {"dist", ".vscode/tasks.json"}}) {
    must(make_folders(parent_path(at(place))));
    put("build/old", "");
    call([&, to = place] { move("build", to); });
    put(join_path(place, planted), "planted");
    undo();
    EXPECT_FALSE(path_exists(at(join_path("build", planted)))) << place;
  }
}

TEST_F(Undo, WhatCannotBeKeptIsReportedAndTheRestIsUndone) {
  policy.undo.max_size = 1 << 20;
  put("big", large);
  put("small", "0");
  call([&] { write("big", "spoilt") && remove("small"); });
  EXPECT_EQ(sealed->lost, 1);
  EXPECT_EQ(list().at(0).paths.at(0).not_kept, changes::NotKept::Why::too_large);
  const Outcome outcome = undo({}, Conflicts::overwrite);
  EXPECT_EQ(obstacles_in(outcome.left), "big: not-kept");
  EXPECT_FALSE(outcome.is_complete());
  EXPECT_EQ(read("big") + read("small"), "spoilt0");
}

TEST_F(Undo, AnUndoThatCannotWriteLosesNothingAndCanBeFinished) {
  put("restored", large);
  put("replaced", "small");
  const Tree first = tree();
  call([&] { write("restored", "short") && write("replaced", large) && write("added", large); });
  const Tree last = tree();

  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{50'000, usual.rlim_max};
  const auto handler = ::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const Outcome outcome = undo();
  ::setrlimit(RLIMIT_FSIZE, &usual);
  ::signal(SIGXFSZ, handler);

  EXPECT_EQ(obstacles_in(outcome.left), "added: failed, replaced: failed, restored: failed");
  EXPECT_EQ(tree(), last);
  EXPECT_TRUE(undo().is_complete());
  EXPECT_EQ(tree(), first);
}

TEST_F(Undo, ChangesExpireButNotBecauseTheClockJumpedOnce) {
  call([&] { write("a", "1"); });
  stop();
  tidy_after(uint64_t{24} * 3650);
  tidy_after((uint64_t{24} * 3650) + 2);
  for (uint64_t day = 0; day < policy.undo.keep_days; ++day) tidy_after(day * 24);
  EXPECT_EQ(list().size(), 1);
  tidy_after(policy.undo.keep_days * 24);
  EXPECT_EQ(changes::list_recordings(changes::store_folder(folders)), Strings());
}

TEST_F(Undo, ChangesExpireForOneWhoSeldomStartsAServer) {
  call([&] { write("a", "1"); });
  stop();
  tidy_after(uint64_t{24} * 30);
  tidy_after(uint64_t{24} * 60);
  EXPECT_EQ(list().size(), 0);
}

TEST_F(Undo, TheStoreIsPrivateAndASandboxThatChangesNothingLeavesNothing) {
  EXPECT_EQ(call([] {}), "");
  stop();
  EXPECT_EQ(changes::state_at(AT_FDCWD, changes::store_folder(folders).c_str())->mode, 0700);
  EXPECT_EQ(changes::list_recordings(changes::store_folder(folders)), Strings());
}

}  // namespace
}  // namespace bulkhead::undo
