#include "tinylm/tinylm.hpp"

int threads_in_second_file() { return tinylm::thread_count(); }
