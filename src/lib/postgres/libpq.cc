#include "lib/postgres/libpq.h"

#include <dlfcn.h>

namespace bulkhead::postgres {

Result<std::shared_ptr<const Libpq>> Libpq::load() {
  void* library = ::dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return fail_usage("PostgreSQL's client library is needed: install libpq5 (libpq on Fedora); {}",
                      ::dlerror());
  }
  auto functions = std::make_shared<Libpq>();
#define BULKHEAD_FIND(name)                                                               \
  functions->name = reinterpret_cast<decltype(functions->name)>(::dlsym(library, #name)); \
  if (functions->name == nullptr) return fail_usage("libpq.so.5 lacks {}; upgrade libpq5", #name);
  BULKHEAD_LIBPQ_FUNCTIONS(BULKHEAD_FIND)
#undef BULKHEAD_FIND
  return functions;
}

}  // namespace bulkhead::postgres
