# Tensors as a user's release build has them, and as a user's compiler answers mistakes. Paths are relative to tests/.
tinylm_host_part(tinylm_tensor_release "tensor/tensor_expression_test.cpp;tensor/random_expression_test.cpp" -O0 -DNDEBUG)
set_target_properties(tinylm_tensor_release PROPERTIES UNITY_BUILD ON)
tinylm_host_test(tensor-release tinylm_tensor_release)

add_test(NAME attention_by_hand COMMAND attention_by_hand)

set(folders "$<FILTER:$<TARGET_PROPERTY:tinylm,INTERFACE_INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
add_test(NAME tensor_mistakes COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_LIST_DIR}/check_mistakes.sh ${CMAKE_CXX_COMPILER} "-I$<JOIN:${folders},;-isystem>")
set_tests_properties(tensor_mistakes PROPERTIES LABELS compile)
