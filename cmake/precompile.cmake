# A module is compiled as one unit, on top of precompiled system headers, which makes a cold build several times
# faster. That would hide a missing #include, so scripts/check-standalone.js compiles every file by itself.
# Neither names the checkout's path, as CMake's own unity build would, so that ccache serves a second checkout.
include_directories(${CMAKE_CURRENT_LIST_DIR})

# bulkhead_unit(VARIABLE NAME FILE...): sets VARIABLE to a file NAME.cc that includes those files of src/.
function(bulkhead_unit variable name)
  set(includes "")
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH file ${PROJECT_SOURCE_DIR}/src ${file})
    string(APPEND includes "#include \"${file}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "${includes}")
  set(${variable} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc PARENT_SCOPE)
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")  # So that ccache can reuse what is built on it.
endif()

# The linker may give every module the std::string code of a small one, whose copies -Os would make slow.
set(options_small $<$<CONFIG:Release>:-Os> $<$<CXX_COMPILER_ID:GNU>:-mstringop-strategy=libcall>)

# Headers must be precompiled with the options of their users, so there is one set for each kind of target.
file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/nothing.cc CONTENT "")
foreach(kind IN ITEMS fast small test)
  add_library(precompiled_${kind} OBJECT EXCLUDE_FROM_ALL ${CMAKE_BINARY_DIR}/nothing.cc)
  target_compile_options(precompiled_${kind} PRIVATE ${options_${kind}})
  target_precompile_headers(precompiled_${kind} PRIVATE <precompiled.h>)
endforeach()
target_precompile_headers(precompiled_test PRIVATE <gmock/gmock.h> <gtest/gtest.h> <rapidcheck.h>)

# bulkhead_precompile(TARGET fast|small|test)
function(bulkhead_precompile target kind)
  target_compile_options(${target} PRIVATE ${options_${kind}})
  target_precompile_headers(${target} REUSE_FROM precompiled_${kind})
endfunction()
