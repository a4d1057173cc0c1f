#pragma once

#include <string>

// Where a record was written, as the system names it.
namespace bulkhead::journal {

std::string host_name();
std::string account_name();  // The user's number, if they have no name.
std::string parent_program();

}  // namespace bulkhead::journal
