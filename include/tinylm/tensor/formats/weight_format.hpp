// What each number format of a PackedWeight implements. W is [outputs, inputs].
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tinylm/tensor/formats/stored_tensors.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

/// Whether values share scales, so that a matrix is rounded as a whole and cannot follow an optimizer's
/// steps.
constexpr bool is_quantized(Format format) { return format != Format::f32 && format != Format::bf16; }

/// For what is computed beside weights of this format: attention, gradients, and weights that train.
constexpr Format activation_format(Format weights) { return is_quantized(weights) ? Format::bf16 : weights; }

/// source(first_row, rows) writes those rows of a matrix that need never be held whole.
template <class Scalar>
using RowFiller = FunctionRef<void(Index, Tensor<Scalar>&)>;

/// A matrix's rows, cut where threads can pack side by side, into blocks that stay in the cache.
class RowBlocks {
 public:
  explicit RowBlocks(Shape shape) : shape_(shape), height_(round_up(ceil_div(8192, shape.cols), 32)) {}

  Index count() const { return ceil_div(shape_.rows, height_); }
  Index first_row(Index block) const { return block * height_; }
  Index rows(Index block) const { return std::min(height_, shape_.rows - first_row(block)); }

  template <class Scalar>
  Tensor<Scalar> read(Index block, RowFiller<Scalar> source) const {
    auto values = Tensor<Scalar>::scratch(rows(block), shape_.cols);
    source(first_row(block), values);
    return values;
  }

 private:
  Shape shape_;
  Index height_;
};

/// PackedWeight says what these do, and has checked the shapes.
template <class Scalar>
class WeightFormat {
 public:
  virtual ~WeightFormat() = default;

  virtual Index cells_needed() const = 0;
  virtual void place(Scalar* cells) = 0;

  virtual void fill(RowFiller<Scalar> source) = 0;
  virtual void read_row(Index row, Scalar* out) const = 0;
  virtual void multiply(ConstView<Scalar> x, View<Scalar> y, const Scalar* bias) const = 0;

  // For formats that train.
  virtual void write_rows(ConstView<Scalar>, Index) {
    throw ConfigError("a quantized weight is filled whole");
  }
  /// W as the right side of a product, if it is kept.
  virtual const PackedView<Scalar>* untransposed() const { return nullptr; }

  // For formats that are not stored as a plain matrix.
  virtual std::vector<TensorToWrite> tensors() const { return {}; }
  virtual void load(const TensorSource&) { throw ConfigError("a weight of floats is loaded with `fill`"); }
};

}  // namespace tinylm
