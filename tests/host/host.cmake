# The library inside hosts with flags of their own. Paths are relative to tests/.
add_executable(tinylm-host-test host/first.cpp host/second.cpp kernel_test.cpp)
find_package(OpenMP QUIET)
target_link_libraries(tinylm-host-test PRIVATE tinylm_test_main tinylm::tinylm tinylm_warnings
                      $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_compile_options(tinylm-host-test PRIVATE -O0 -UNDEBUG)
add_test(NAME host_test COMMAND tinylm-host-test)
