tinylm_need(doctest doctest::doctest https://github.com/doctest/doctest.git v2.4.9 .)

add_library(tinylm_test_flags INTERFACE)
target_link_libraries(tinylm_test_flags INTERFACE tinylm_flags doctest::doctest)
target_compile_definitions(tinylm_test_flags INTERFACE
  TINYLM_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
  TINYLM_SOURCE="${PROJECT_SOURCE_DIR}"
  TINYLM_PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(tinylm_test_main OBJECT main.cpp)
target_link_libraries(tinylm_test_main PUBLIC doctest::doctest)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tinylm-tests ${sources})
target_link_libraries(tinylm-tests PRIVATE tinylm_test_main tinylm_test_flags tinylm_compiled)
# The model itself comes optimized from tinylm_compiled. Eigen's assertions stay on in the tests' own code.
target_compile_options(tinylm-tests PRIVATE -O1 -UNDEBUG)
add_dependencies(tinylm-tests tinylm-train tinylm-generate tinylm-eval tinylm-convert tinylm-tokenize tinylm-bench)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_test(NAME ${name} COMMAND tinylm-tests --source-file=*/${name}.cpp)
endforeach()
