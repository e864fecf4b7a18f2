# The prebuilt library must be used with the definitions that it was built with, and pkg-config knows them.
# http_server.hpp derives from its classes, which change between minor versions.
find_package(PkgConfig QUIET)
# In a cross build pkg-config would answer with the host's library, unless it is told where the target's are.
if(PkgConfig_FOUND AND CMAKE_SYSTEM_NAME STREQUAL Linux AND (NOT CMAKE_CROSSCOMPILING OR DEFINED ENV{PKG_CONFIG_LIBDIR}))
  pkg_check_modules(httplib QUIET IMPORTED_TARGET GLOBAL cpp-httplib>=0.11.4)
endif()
if(NOT httplib_FOUND OR httplib_VERSION VERSION_GREATER_EQUAL 0.12)
  message(STATUS "tinylm-serve will not be built: it needs Linux, pkg-config and cpp-httplib 0.11.4")
  return()
endif()

tinylm_add_program(tinylm-serve main.cpp)
target_link_libraries(tinylm-serve PRIVATE PkgConfig::httplib)
