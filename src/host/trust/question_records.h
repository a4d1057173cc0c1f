#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/store/stored.h"
#include "model/messages/inquiry.h"

// How questions and answers are stored, for questions.cc and question_store.cc.
namespace bulkhead::trust {

inline constexpr int64_t kMinute = 60'000;
inline constexpr int64_t kQuestionLife = 30 * kMinute;
inline constexpr int64_t kSessionLife = 24 * 60 * kMinute;

// One file for all. With shared state each user has a document, which only that user's monitors read.
store::File questions_file(const Caller& caller);
std::string new_question_id(const Caller& caller);

// All in which a question may wait; or, given an ID, in which that one may.
Result<std::vector<store::File>> files_with_questions(const Caller& caller, std::string_view id = {});

std::string policy_key(bool ad_hoc, const Caller& caller);
bool is_live(const Json& record);

Result<> update_records(const store::File& file,
                        const std::function<void(JsonArray& waiting, JsonArray& answers)>& change);

template <typename Records>
auto find_record(Records& records, std::string_view key, const std::string& value) {
  return std::ranges::find_if(
      records, [&](const Json& record) { return is_live(record) && string_member(record, key) == value; });
}

bool are_answered(const JsonArray& answers, const Strings& bindings);
// Closes the questions that the answers for their sessions cover.
void drop_answered(JsonArray& waiting, const JsonArray& answers);
Json answer_record(const std::string& bound_to, Scope scope);

}  // namespace bulkhead::trust
