// Tensors that a reference implementation computed, and how far ours are from them.
#pragma once

#include "support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test {

inline constexpr float reference_tolerance = 1e-4F;

/// A scalar or a vector becomes one row.
inline Matrix<float> read_matrix(const SafetensorsReader& file, const std::string& name) {
  const StoredTensor* tensor = file.find(name);
  REQUIRE_MESSAGE(tensor != nullptr, name);
  const Index cols = tensor->shape.empty() ? 1 : tensor->shape.back();
  Matrix<float> values(tensor->element_count() / cols, cols);
  file.read_floats(*tensor, 0, std::span(values.data(), values.size()));
  return values;
}

/// Ids are stored as floats.
inline std::vector<TokenId> read_ids(const SafetensorsReader& file, const std::string& name, Index row = 0) {
  const Matrix<TokenId> ids = read_matrix(file, name).row(row).cast<TokenId>();
  return {ids.data(), ids.data() + ids.size()};
}

inline float largest_difference(const Matrix<float>& ours, const Matrix<float>& theirs) {
  REQUIRE(ours.rows() == theirs.rows());
  REQUIRE(ours.cols() == theirs.cols());
  return (ours - theirs).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace tinylm::test
