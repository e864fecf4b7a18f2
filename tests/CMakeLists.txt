tinylm_need(doctest doctest::doctest)

# The tests start the programs through a shell, so in a cross build each gets a script that names the emulator.
set(programs_folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(programs_folder ${CMAKE_CURRENT_BINARY_DIR}/emulated)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  set(programs train generate eval convert tokenize inspect bench serve)
  list(TRANSFORM programs PREPEND tinylm-)
  foreach(program ${programs} own_block classifier training_loop)
    file(GENERATE OUTPUT ${programs_folder}/${program}
         CONTENT "#!/bin/sh\nexec ${emulator} '${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program}' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endforeach()
endif()

add_library(tinylm_test_main OBJECT main.cpp)
target_link_libraries(tinylm_test_main PUBLIC doctest::doctest)
target_include_directories(tinylm_test_main PUBLIC . support)
target_compile_definitions(tinylm_test_main PUBLIC
  TINYLM_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  TINYLM_SOURCE="${PROJECT_SOURCE_DIR}"
  TINYLM_PROGRAMS="${programs_folder}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
if(NOT TARGET tinylm-serve)
  list(FILTER sources EXCLUDE REGEX "/server_[a-z_]*test.cpp$")
endif()
add_executable(tinylm-tests ${sources})
if(TARGET tinylm-serve)
  target_link_libraries(tinylm-tests PRIVATE PkgConfig::httplib)
  add_dependencies(tinylm-tests tinylm-serve)
endif()
target_link_libraries(tinylm-tests PRIVATE tinylm_test_main tinylm_flags)
target_compile_definitions(tinylm-tests PRIVATE $<TARGET_PROPERTY:tinylm-train,COMPILE_DEFINITIONS>)  # has it OpenCC?
# The model comes optimized from tinylm::compiled. The tests' own code builds quickly, and keeps Eigen's assertions.
target_compile_options(tinylm-tests PRIVATE $<$<NOT:$<CONFIG:Sanitize>>:-Og> -UNDEBUG)
# Most of what a test file compiles is what the others compile too, so the batches are few and large.
set_target_properties(tinylm-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 28)
add_dependencies(tinylm-tests tinylm-train tinylm-generate tinylm-eval tinylm-convert tinylm-tokenize tinylm-inspect
                 tinylm-bench own_block classifier training_loop)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND tinylm-tests --source-file=*/${name}.cpp)
endforeach()

include(host/host.cmake)
include(tensor/tensor.cmake)
add_test(NAME check_one_layer COMMAND check_one_layer)

add_subdirectory(docs)
if(TINYLM_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(package)
endif()

# For reference/check_models.py and check_templates.py.
foreach(what logits chat)
  add_executable(tinylm-dump-${what} EXCLUDE_FROM_ALL reference/dump_${what}.cpp)
  target_link_libraries(tinylm-dump-${what} PRIVATE tinylm_flags)
endforeach()
