#pragma once

#include <postgresql/libpq-fe.h>

#include <memory>

#include "lib/base/result.h"

// clang-format off
#define BULKHEAD_LIBPQ_FUNCTIONS(X) \
  X(PQclear) X(PQcmdTuples) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQconsumeInput) \
  X(PQerrorMessage) X(PQfinish) X(PQflush) X(PQfreemem) X(PQgetResult) X(PQgetisnull) X(PQgetlength) \
  X(PQgetvalue) X(PQisBusy) X(PQnfields) X(PQnotifies) X(PQntuples) X(PQresultErrorField) X(PQresultStatus) \
  X(PQsendQuery) X(PQsendQueryParams) X(PQsetNoticeProcessor) X(PQsetnonblocking) X(PQsocket) X(PQstatus) \
  X(PQtransactionStatus)
// clang-format on

namespace bulkhead::postgres {

// The functions of libpq. It is loaded on demand, so that bulkhead starts no slower for it, and runs
// without it.
struct Libpq {
#define BULKHEAD_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  BULKHEAD_LIBPQ_FUNCTIONS(BULKHEAD_DECLARE)
#undef BULKHEAD_DECLARE

  static Result<std::shared_ptr<const Libpq>> load();
};

}  // namespace bulkhead::postgres
