tinylm_add_program(tinylm-inspect main.cpp)
