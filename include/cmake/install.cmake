# The install rules, in two components: `library` and `programs`. No installed file names the prefix.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_DATADIR}/tinylm)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)

install(DIRECTORY include/tinylm TYPE INCLUDE)
install(TARGETS tinylm EXPORT tinylm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tinylm NAMESPACE tinylm:: FILE tinylmTargets.cmake DESTINATION ${package_folder})
# Optional, like the programs below. tinylmConfig.cmake looks whether the archive is there.
install(TARGETS tinylm_compiled EXPORT tinylm_compiled OPTIONAL)
install(EXPORT tinylm_compiled NAMESPACE tinylm:: FILE tinylmCompiled.cmake DESTINATION ${package_folder})
cmake_path(ABSOLUTE_PATH package_folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE full_package_folder)
file(RELATIVE_PATH archive "${full_package_folder}"
     "${CMAKE_INSTALL_FULL_LIBDIR}/${CMAKE_STATIC_LIBRARY_PREFIX}tinylm${CMAKE_STATIC_LIBRARY_SUFFIX}")
configure_file(include/cmake/tinylmConfig.cmake.in tinylmConfig.cmake @ONLY)
write_basic_package_version_file(tinylmConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES LICENSE include/cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/tinylmConfig.cmake
              ${PROJECT_BINARY_DIR}/tinylmConfigVersion.cmake DESTINATION ${package_folder})

# If `package` was fetched, the given folders of its headers and its licences go beside tinylmConfig.cmake.
function(tinylm_install_fetched package)
  get_property(fetched GLOBAL PROPERTY tinylm_fetched_${package})
  if(fetched)
    list(POP_FRONT fetched source include_folder)
    foreach(part ${ARGN})
      install(DIRECTORY "${source}/${include_folder}/${part}/" DESTINATION ${package_folder}/${package}/${part})
    endforeach()
    file(GLOB licences "${source}/COPYING*" "${source}/LICENSE*")
    install(FILES ${licences} DESTINATION ${package_folder}/${package})
  endif()
endfunction()
tinylm_install_fetched(Eigen3 Eigen unsupported/Eigen)
tinylm_install_fetched(nlohmann_json nlohmann)
tinylm_install_fetched(utf8cpp .)

# Optional, so that the library can be installed without building anything.
foreach(program train generate eval convert tokenize inspect serve bench)
  if(TARGET tinylm-${program})
    install(TARGETS tinylm-${program} OPTIONAL COMPONENT programs)
  endif()
endforeach()
if(tinylm_is_native)
  install(CODE "message(STATUS \"The programs and tinylm::compiled need this machine's CPU; to ship them, build with \
-DTINYLM_NATIVE=OFF\")" ALL_COMPONENTS)
endif()
