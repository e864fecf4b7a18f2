#include "host/second.hpp"

namespace tinylm::test::host {

int threads_in_second_file() { return thread_count(); }

float sum_resize_and_free_in_second_file(std::unique_ptr<Tensor<float>> tensor) {
  const float sum = tensor->sum();
  tensor->resize(50, 70);
  tensor->setOnes();
  return sum;
}

Index count_and_free_in_second_file(Mask&& mask) { return Mask(std::move(mask)).count(); }

void finish_in_second_file(Generator& generator) { generator.run(); }

}  // namespace tinylm::test::host
