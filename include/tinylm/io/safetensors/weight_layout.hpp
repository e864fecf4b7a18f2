// Which stored tensors hold a parameter, under any naming scheme.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tinylm/nn/parameter.hpp"

namespace tinylm {

/// A stored tensor that holds some rows of a parameter: all of them, or the queries' part of a fused matrix.
struct Piece {
  std::string name;
  Index rows;
  bool is_transposed = false;  // stored as [inputs, outputs]

  std::vector<Index> stored_shape(const Parameter<float>& parameter) const {
    const Index cols = parameter.shape.cols;
    if (parameter.is_vector()) return {rows};
    return is_transposed ? std::vector{cols, rows} : std::vector{rows, cols};
  }
};

/// A parameter's pieces, in order. The "rows" of a vector are its elements.
using WeightLayout = std::function<std::vector<Piece>(const Parameter<float>&)>;

inline Index piece_rows(const Parameter<float>& parameter) {
  return parameter.is_vector() ? parameter.shape.cols : parameter.shape.rows;
}

/// Ours: each parameter whole, under its own name.
inline std::vector<Piece> own_layout(const Parameter<float>& parameter) {
  return {{parameter.name, piece_rows(parameter)}};
}

}  // namespace tinylm
