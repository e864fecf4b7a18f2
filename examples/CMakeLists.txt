# Flags for our own code. The library's targets pass none of them on.
add_library(tinylm_warnings INTERFACE)
target_compile_options(tinylm_warnings INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${TINYLM_WERROR}>:-Werror>)
add_library(tinylm_flags INTERFACE)
target_link_libraries(tinylm_flags INTERFACE tinylm::compiled CLI11::CLI11 tinylm_warnings)
target_include_directories(tinylm_flags INTERFACE programs)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native TINYLM_HAS_MARCH_NATIVE)
if(TINYLM_NATIVE AND TINYLM_HAS_MARCH_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(tinylm_flags INTERFACE -march=native)
  add_library(tinylm_other_cpu OBJECT programs/other_cpu.cpp)
  target_link_libraries(tinylm_other_cpu PRIVATE tinylm_warnings)
  target_link_libraries(tinylm_flags INTERFACE tinylm_other_cpu $<TARGET_OBJECTS:tinylm_other_cpu>)
  set(tinylm_is_native ON PARENT_SCOPE)
endif()

if(NOT TARGET tinylm::nfc)
  message(STATUS "utf8proc is not installed, so tokenizers that need NFC (Qwen) will be refused")
endif()

find_package(Iconv QUIET)  # for --encoding; only on Linux is it taken for granted
if(Iconv_FOUND)
  target_compile_definitions(tinylm_compiled PUBLIC TINYLM_WITH_ICONV)
  if(NOT Iconv_IS_BUILT_IN)
    target_include_directories(tinylm_compiled SYSTEM PUBLIC ${Iconv_INCLUDE_DIRS})
    target_link_libraries(tinylm_compiled PUBLIC ${Iconv_LIBRARIES})
  endif()
endif()

# Sanitized code is slow to optimize, so that build type optimizes only the library.
target_compile_options(tinylm_compiled PRIVATE $<TARGET_PROPERTY:tinylm_flags,INTERFACE_COMPILE_OPTIONS>
                       $<$<CONFIG:Sanitize>:-O1>)

add_library(tinylm_program STATIC programs/program.cpp)  # what the programs share
target_link_libraries(tinylm_program PUBLIC tinylm_flags)

# Parsing the library is much of a program's build, so they share a precompiled header, which the first one makes.
function(tinylm_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tinylm_program)
  if(name STREQUAL tinylm-eval)
    target_precompile_headers(${name} PRIVATE <tinylm/tinylm.hpp> <CLI/CLI.hpp>)
  elseif(NOT name MATCHES "^tinylm-(train|generate)$")  # The demo builds only these two, sooner without it.
    target_precompile_headers(${name} REUSE_FROM tinylm-eval)
  endif()
endfunction()

foreach(program eval train generate convert tokenize)
  tinylm_add_program(tinylm-${program} programs/${program}.cpp)
endforeach()

find_library(TINYLM_OPENCC_LIBRARY opencc)
find_path(TINYLM_OPENCC_INCLUDE opencc/opencc.h)
if(TINYLM_OPENCC_LIBRARY AND TINYLM_OPENCC_INCLUDE)
  target_compile_definitions(tinylm-train PRIVATE TINYLM_WITH_OPENCC)
  target_include_directories(tinylm-train SYSTEM PRIVATE ${TINYLM_OPENCC_INCLUDE})
  target_link_libraries(tinylm-train PRIVATE ${TINYLM_OPENCC_LIBRARY})
else()
  message(STATUS "OpenCC is not installed, so tinylm-train will refuse --simplify")
endif()

# Looked up at each build, and kept in a file of its own so that a new commit costs only a link.
set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(tinylm_commit BYPRODUCTS ${commit_source} VERBATIM
  COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR} -Doutput=${commit_source}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/programs/commit.cmake)
target_sources(tinylm-train PRIVATE ${commit_source})
add_dependencies(tinylm-train tinylm_commit)

foreach(example train_and_generate check_one_layer attention_by_hand own_block classifier training_loop)
  tinylm_add_program(${example} ${example}.cpp)
endforeach()

# A program of several files has a folder of its own.
file(GLOB folders CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
