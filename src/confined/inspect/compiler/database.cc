#include "confined/inspect/compiler/database.h"

#include <hs/hs.h>

#include <cstdlib>
#include <memory>

namespace bulkhead::inspect {
namespace {

Result<std::string> aligned_image(const hs_database_t* database) {
  char* serialized = nullptr;
  size_t serialized_size = 0;
  size_t size = 0;
  if (hs_serialize_database(database, &serialized, &serialized_size) != HS_SUCCESS)
    return fail("cannot serialize");
  const std::unique_ptr<char, void (*)(void*)> owner(serialized, std::free);
  if (hs_serialized_database_size(serialized, serialized_size, &size) != HS_SUCCESS)
    return fail("cannot measure");

  std::string space(size + 64, '\0');
  void* image = space.data();
  size_t room = space.size();
  std::align(64, size, image, room);
  if (hs_deserialize_database_at(serialized, serialized_size, static_cast<hs_database_t*>(image)) !=
      HS_SUCCESS) {
    return fail("cannot deserialize");
  }
  return std::string(static_cast<const char*>(image), size);
}

}  // namespace

Result<std::string> compile_database(const std::vector<Expression>& expressions) {
  std::vector<const char*> regexes;
  std::vector<unsigned> flags;
  std::vector<unsigned> ids;
  for (const Expression& expression : expressions) {
    regexes.push_back(expression.regex.c_str());
    flags.push_back(expression.reports_start ? HS_FLAG_SOM_LEFTMOST : 0);
    ids.push_back(expression.id);
  }
  const hs_platform_info_t baseline{.tune = HS_TUNE_FAMILY_GENERIC, .cpu_features = 0};
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(regexes.data(), flags.data(), ids.data(), static_cast<unsigned>(ids.size()),
                       HS_MODE_BLOCK, &baseline, &database, &error) != HS_SUCCESS) {
    const std::unique_ptr<hs_compile_error_t, int (*)(hs_compile_error_t*)> owner(error,
                                                                                  hs_free_compile_error);
    return fail("{}: {}", error->expression >= 0 ? regexes[error->expression] : "the rules", error->message);
  }
  const std::unique_ptr<hs_database_t, int (*)(hs_database_t*)> owner(database, hs_free_database);
  return aligned_image(database);
}

}  // namespace bulkhead::inspect
