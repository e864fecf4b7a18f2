// The named tensors that hold a weight in a file, whatever the kind of file.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/parts/numbers.hpp"

namespace tinylm {

struct TensorToWrite {
  std::string name;
  std::string dtype;
  std::vector<Index> shape;
  /// Writes all the tensor's bytes, row-major. They are aligned for any element type.
  std::function<void(std::span<std::byte>)> fill;
};

/// Stored tensors, by name. Any number of threads may read at once.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// As safetensors spells it, or empty if there is no such tensor.
  virtual std::string_view dtype(const std::string& name) const = 0;
  virtual void read_bytes(const std::string& name, Index first, std::span<std::byte> bytes) const = 0;
  /// Throws for a NaN or an infinity.
  virtual void read_floats(const std::string& name, Index first, std::span<float> values) const = 0;
};

}  // namespace tinylm
