tinylm_add_program(tinylm-bench main.cpp limits.cpp training_bench.cpp inference_bench.cpp quantize_bench.cpp
                   tokenizer_bench.cpp shapes_bench.cpp)
# One translation unit compiles what the files share once.
set_target_properties(tinylm-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
