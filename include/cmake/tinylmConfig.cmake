# What find_package(tinylm) reads. It gives tinylm::tinylm, and tinylm::nfc if utf8proc is installed.

# A package that was fetched when tinylm was installed lies beside this file.
function(tinylm_supply package target)
  if(EXISTS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${package}")
    tinylm_import_headers(${target} "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${package}")
  endif()
endfunction()
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")

set(tinylm_needed ${tinylm_dependencies})
foreach(tinylm_component IN LISTS tinylm_FIND_COMPONENTS)
  if(tinylm_FIND_REQUIRED_${tinylm_component})
    list(APPEND tinylm_needed tinylm::${tinylm_component})
  endif()
endforeach()
foreach(tinylm_target IN LISTS tinylm_needed)
  if(NOT TARGET ${tinylm_target})
    set(tinylm_FOUND FALSE)
    set(tinylm_NOT_FOUND_MESSAGE "Nothing provides ${tinylm_target}. tinylm needs Eigen, nlohmann/json and utfcpp, and \
its one component, nfc, needs utf8proc.")
    return()
  endif()
endforeach()

if(NOT TARGET tinylm::tinylm)
  include("${CMAKE_CURRENT_LIST_DIR}/tinylmTargets.cmake")
  set_property(TARGET tinylm::tinylm APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${tinylm_dependencies})
endif()
