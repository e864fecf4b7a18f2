# Each test sets up another project in a temporary folder, with this build's compiler and dependencies.
set(folders "$<TARGET_PROPERTY:tinylm_program,INCLUDE_DIRECTORIES>")
foreach(way include_path subdirectory fetch_content archive installed programs cross_build)
  add_test(NAME package_${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/try.sh ${way} ${PROJECT_BINARY_DIR}
           "$<JOIN:${folders},:>" $<TARGET_EXISTS:tinylm::nfc>)
  set_tests_properties(package_${way} PROPERTIES LABELS compile ENVIRONMENT
                       "CXX=${CMAKE_CXX_COMPILER};CMAKE=${CMAKE_COMMAND};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()
