# Another project. WAY says how it gets tinylm, and FROM where from.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)
enable_testing()

if(OWN_UTF8)  # the name of a target by which the project brings utfcpp itself
  add_library(${OWN_UTF8} INTERFACE IMPORTED)
  target_include_directories(${OWN_UTF8} INTERFACE ${FETCHCONTENT_SOURCE_DIR_UTF8CPP}/source)
endif()

if(WAY STREQUAL subdirectory)
  add_subdirectory(${FROM} tinylm)
elseif(WAY STREQUAL fetch_content)
  include(FetchContent)
  FetchContent_Declare(tinylm GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(tinylm)
else()
  find_package(tinylm 0.2 REQUIRED PATHS ${FROM} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  if(NFC)
    find_package(tinylm REQUIRED COMPONENTS nfc NO_CMAKE_FIND_ROOT_PATH)
  endif()
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE tinylm::tinylm $<$<BOOL:${NFC}>:tinylm::nfc>)
