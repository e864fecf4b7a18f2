// Prints "6 2 true", with the help of Eigen, utfcpp and nlohmann/json.
#include <iostream>
#include <tinylm/io/json/fields.hpp>
#include <tinylm/tensor/tensor.hpp>

int main() {
  std::cout << tinylm::Tensor<float>(2, 3).setOnes().sum() << " " << tinylm::count_code_points("風過") << " "
            << tinylm::shown(true) << "\n";
}
