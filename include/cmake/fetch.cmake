# Supplies a package that is not installed as the headers of a pinned release.
include(FetchContent)

# The repository, the tag, and the folder that goes on the include path.
set(tinylm_Eigen3_release https://gitlab.com/libeigen/eigen.git 5.0.1 .)
set(tinylm_nlohmann_json_release https://github.com/nlohmann/json.git v3.12.0 include)
set(tinylm_utf8cpp_release https://github.com/nemtrif/utfcpp.git v4.0.9 source)
set(tinylm_CLI11_release https://github.com/CLIUtils/CLI11.git v2.7.2 include)
set(tinylm_doctest_release https://github.com/doctest/doctest.git v2.5.2 .)

function(tinylm_supply package target)
  list(POP_FRONT tinylm_${package}_release repository tag include_folder)
  message(STATUS "${package} is not installed; fetching ${tag}")
  # No such subfolder exists, so the package's own build, with its tests and install rules, stays out.
  FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                       SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${package})
  if(NOT TARGET ${target})  # or else the parent project had declared the package in its own way
    FetchContent_GetProperties(${package} SOURCE_DIR source)
    tinylm_import_headers(${target} "${source}/${include_folder}")
    set_property(GLOBAL PROPERTY tinylm_fetched_${package} "${source}" ${include_folder})
  endif()
endfunction()
