cmake_minimum_required(VERSION 4.4)
file(READ include/tinylm/core/version.hpp version)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(tinylm VERSION ${version} LANGUAGES CXX)

# Cross compilers come later, and the one that tests Arm is still 15.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "tinylm needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

option(TINYLM_PROGRAMS "Build the programs, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TINYLM_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(TINYLM_TESTS "Build the tests" OFF)
option(TINYLM_NATIVE "Build our programs for this machine's CPU; a cross build never does" ON)
option(TINYLM_WERROR "Treat warnings in our programs and tests as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # we have none, and the scan would read every source twice
include(include/cmake/fetch.cmake)
include(include/cmake/dependencies.cmake)

add_library(tinylm INTERFACE)
add_library(tinylm::tinylm ALIAS tinylm)
set(include_kind "")
if(NOT PROJECT_IS_TOP_LEVEL)
  set(include_kind SYSTEM)  # so that another project's choice of warnings does not judge our headers
endif()
target_include_directories(tinylm ${include_kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tinylm INTERFACE cxx_std_23)
# An installed tinylm looks for them anew, on the machine where it is used.
target_link_libraries(tinylm INTERFACE "$<BUILD_INTERFACE:${tinylm_dependencies}>")

# The same code, with its large parts compiled once. A subproject builds it only if something links it.
add_library(tinylm_compiled STATIC include/tinylm/compiled.cpp)
add_library(tinylm::compiled ALIAS tinylm_compiled)
set_target_properties(tinylm_compiled PROPERTIES OUTPUT_NAME tinylm EXPORT_NAME compiled POSITION_INDEPENDENT_CODE ON
                                                 EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>)
target_compile_definitions(tinylm_compiled PUBLIC TINYLM_COMPILED)
target_link_libraries(tinylm_compiled PUBLIC tinylm)
if(TARGET tinylm::nfc)  # It reads the tokenizers, so it decides for the whole program whether they have NFC.
  target_link_libraries(tinylm_compiled PUBLIC tinylm::nfc)
endif()

if(TINYLM_PROGRAMS OR TINYLM_TESTS)
  tinylm_need(CLI11 CLI11::CLI11)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # for an OpenCC or a utf8proc outside the system's folders
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
if(TINYLM_INSTALL)
  include(include/cmake/install.cmake)
endif()
if(TINYLM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
