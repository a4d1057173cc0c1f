#pragma once

#include <vector>

#include "lib/base/environment.h"
#include "tools/audit/audited_server.h"

// Each adds the findings of one family of rules.
namespace bulkhead::audit {

// Credentials written into a client's entry or a policy's.
void judge_tokens(Subject& subject);

// What is started or dialled, confined or not: shells, containers, URLs.
void judge_launch(Subject& subject, const Caller& caller);

// What is missing because the server does not run through bulkhead.
void judge_unconfined(Subject& subject, const Caller& caller);

// A confined server's grants and named weakenings.
void judge_policy(Subject& subject, const Caller& caller);

// Gives each its labels, and finds the pairs that could leak together.
void judge_pairs(std::vector<Subject>& subjects, const Caller& caller);

}  // namespace bulkhead::audit
