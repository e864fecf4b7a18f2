# Finds what the library needs, both in our build and for a project that finds an installed tinylm.
# Sets tinylm_dependencies to their targets, and defines tinylm::nfc if utf8proc is there.
#
# Whoever includes this file defines tinylm_supply(package target), the last resort for a package that is missing.

function(tinylm_import_headers target folder)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE "${folder}")
endfunction()

# A target that the project already has comes first, so that one program never holds two versions.
function(tinylm_need package target)
  if(NOT TARGET ${target})
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    tinylm_supply(${package} ${target})
  endif()
endfunction()

find_package(Threads REQUIRED)
tinylm_need(Eigen3 Eigen3::Eigen)
tinylm_need(nlohmann_json nlohmann_json::nlohmann_json)
set(tinylm_dependencies Threads::Threads Eigen3::Eigen nlohmann_json::nlohmann_json)

if(TARGET utf8cpp::utf8cpp)
  list(APPEND tinylm_dependencies utf8cpp::utf8cpp)
elseif(TARGET utf8cpp)  # its name before version 4, and as a subproject
  list(APPEND tinylm_dependencies utf8cpp)
else()
  # By its header: version 3's package cannot be found twice in a project, nor at all in a cross build.
  find_path(TINYLM_UTF8CPP_INCLUDE utf8/unchecked.h PATH_SUFFIXES utf8cpp)
  if(NOT TARGET tinylm::utf8cpp)
    if(TINYLM_UTF8CPP_INCLUDE)
      tinylm_import_headers(tinylm::utf8cpp "${TINYLM_UTF8CPP_INCLUDE}")
    else()
      tinylm_supply(utf8cpp tinylm::utf8cpp)
    endif()
  endif()
  list(APPEND tinylm_dependencies tinylm::utf8cpp)
endif()

find_library(TINYLM_UTF8PROC_LIBRARY utf8proc)
find_path(TINYLM_UTF8PROC_INCLUDE utf8proc.h)
if(TINYLM_UTF8PROC_LIBRARY AND TINYLM_UTF8PROC_INCLUDE AND NOT TARGET tinylm::nfc)
  tinylm_import_headers(tinylm::nfc "${TINYLM_UTF8PROC_INCLUDE}")
  target_compile_definitions(tinylm::nfc INTERFACE TINYLM_WITH_UTF8PROC)
  target_link_libraries(tinylm::nfc INTERFACE "${TINYLM_UTF8PROC_LIBRARY}")
endif()
