# Ours comes first. -isystem /usr/include would upset the standard library's own includes.
set(folders "$<FILTER:$<TARGET_PROPERTY:tinylm,INTERFACE_INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
add_test(NAME docs_snippets COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_snippets.sh ${CMAKE_CXX_COMPILER}
                 "-I$<JOIN:${folders},;-isystem>")
add_test(NAME docs_reference COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_reference.sh)
set_tests_properties(docs_snippets docs_reference PROPERTIES LABELS compile)
