add_executable(tinylm-inspect main.cpp)
target_link_libraries(tinylm-inspect PRIVATE tinylm_compiled)
