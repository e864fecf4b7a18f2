add_executable(tinylm-bench main.cpp limits.cpp training_bench.cpp inference_bench.cpp quantize_bench.cpp tokenizer_bench.cpp
               shapes_bench.cpp)
target_link_libraries(tinylm-bench PRIVATE tinylm_compiled)
# One translation unit parses the library once.
set_target_properties(tinylm-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
