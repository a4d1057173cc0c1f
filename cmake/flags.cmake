set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -D_FORTIFY_SOURCE=2")

add_compile_options(
  -Wall -Wextra -Wconversion -Wno-sign-conversion -Wformat=2 -Wimplicit-fallthrough -Werror
  # Designated initialisers leave the other members at their defaults on purpose.
  -Wno-missing-field-initializers
  -fPIE -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS TOML_HEADER_ONLY=0 TOML_EXCEPTIONS=0)
add_link_options(-pie LINKER:-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed)

# Packed relocations spare each launch reading half a megabyte. They need binutils 2.38 and glibc 2.36.
include(CheckLinkerFlag)
check_linker_flag(CXX LINKER:--fatal-warnings,-z,pack-relative-relocs BULKHEAD_PACKS_RELOCATIONS)
if(BULKHEAD_PACKS_RELOCATIONS AND CMAKE_BUILD_TYPE STREQUAL "Release")
  add_link_options(LINKER:-z,pack-relative-relocs)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 reports these inside libstdc++'s own string and variant code (GCC bugs 105329 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # A unity build includes the source files, which g++ then takes for headers.
  add_compile_options(-Wno-subobject-linkage)
endif()

if(BULKHEAD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_compile_options(-fsanitize=fuzzer-no-link)  # So that the fuzzers need no build of their own.
  endif()
endif()
