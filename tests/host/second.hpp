#pragma once

#include "tinylm/tinylm.hpp"

namespace tinylm::test::host {

int threads_in_second_file();
float sum_resize_and_free_in_second_file(std::unique_ptr<Tensor<float>> tensor);
Index count_and_free_in_second_file(Mask&& mask);
void finish_in_second_file(Generator& generator);

}  // namespace tinylm::test::host
