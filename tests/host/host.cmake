# The library inside hosts with flags of their own. Paths are relative to tests/.
find_package(OpenMP QUIET)
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "OpenMP is not installed, so the host tests run without it")
endif()
function(tinylm_host_part name sources)
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PUBLIC tinylm_test_main tinylm::tinylm tinylm_warnings
                        $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  target_compile_options(${name} PRIVATE -UNDEBUG ${ARGN})
endfunction()

function(tinylm_host_test name)
  add_executable(tinylm-${name} $<TARGET_OBJECTS:tinylm_test_main>)
  target_link_libraries(tinylm-${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND tinylm-${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" TINYLM_RUNS_AVX2)
endif()
tinylm_host_part(tinylm_host_first host/first.cpp -O0 $<$<BOOL:${TINYLM_RUNS_AVX2}>:-mavx2>)
tinylm_host_part(tinylm_host_second host/second.cpp -O0)
tinylm_host_part(tinylm_host_kernels tensor/kernel_test.cpp -O0)
tinylm_host_part(tinylm_host_fast_math host/fast_math.cpp -Ofast -DTINYLM_POSIX=0)

tinylm_host_test(host-mixed tinylm_host_first tinylm_host_second)
tinylm_host_test(host-mixed-reversed tinylm_host_second tinylm_host_first)
tinylm_host_test(host-kernels tinylm_host_kernels)
tinylm_host_test(host-fast-math tinylm_host_fast_math)
target_link_options(tinylm-host-fast-math PRIVATE -Ofast)  # which flushes tiny numbers to zero
