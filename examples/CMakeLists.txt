# Flags for our own code. The library's target passes none of them on.
add_library(tinylm_warnings INTERFACE)
target_compile_options(tinylm_warnings INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${TINYLM_WERROR}>:-Werror>)
add_library(tinylm_flags INTERFACE)
target_link_libraries(tinylm_flags INTERFACE tinylm::tinylm tinylm_warnings)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native TINYLM_HAS_MARCH_NATIVE)
if(TINYLM_NATIVE AND TINYLM_HAS_MARCH_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(tinylm_flags INTERFACE -march=native)
  add_library(tinylm_other_cpu OBJECT programs/other_cpu.cpp)
  target_link_libraries(tinylm_other_cpu PRIVATE tinylm_warnings)
  target_link_libraries(tinylm_flags INTERFACE tinylm_other_cpu $<TARGET_OBJECTS:tinylm_other_cpu>)
  set(tinylm_is_native ON PARENT_SCOPE)
endif()

if(TARGET tinylm::nfc)
  target_link_libraries(tinylm_flags INTERFACE tinylm::nfc)
else()
  message(STATUS "utf8proc is not installed, so tokenizers that need NFC (Qwen) will be refused")
endif()

find_package(Iconv QUIET)  # for --encoding; only on Linux is it taken for granted
if(Iconv_FOUND)
  target_compile_definitions(tinylm_flags INTERFACE TINYLM_WITH_ICONV)
  target_link_libraries(tinylm_flags INTERFACE Iconv::Iconv)
endif()

add_library(tinylm_compiled OBJECT programs/library.cpp)
target_include_directories(tinylm_compiled PUBLIC programs)
# Sanitized code is slow to optimize, so that build type optimizes only the model.
target_compile_options(tinylm_compiled PRIVATE $<$<CONFIG:Sanitize>:-O1>)
target_link_libraries(tinylm_compiled PUBLIC tinylm_flags CLI11::CLI11)

foreach(program train generate eval convert)
  add_executable(tinylm-${program} programs/${program}.cpp)
  target_link_libraries(tinylm-${program} PRIVATE tinylm_compiled)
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

add_executable(tinylm-tokenize programs/tokenize.cpp)
target_link_libraries(tinylm-tokenize PRIVATE tinylm_flags CLI11::CLI11)

foreach(example train_and_generate check_one_layer attention_by_hand)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tinylm_flags)
endforeach()

foreach(example own_block classifier training_loop)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tinylm_flags)
endforeach()

# A program of several files has a folder of its own.
file(GLOB folders CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
