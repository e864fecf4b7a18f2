#pragma once

#include "tinylm/tensor/formats/weight_format.hpp"

namespace tinylm {

/// f32 and bf16: each value is rounded alone, so any rows can be written again after a step of training.
template <class Scalar>
class FloatWeight final : public WeightFormat<Scalar> {
 public:
  FloatWeight(Shape shape, Format format, bool keeps_untransposed)
      : shape_(shape), format_(format), keeps_untransposed_(keeps_untransposed) {}

  Index cells_needed() const override {
    return cells_for(transposed_shape()) + (keeps_untransposed_ ? cells_for(shape_) : 0);
  }

  void place(Scalar* cells) override {
    transposed_ = {cells, format_, transposed_shape()};
    if (keeps_untransposed_) untransposed_ = {cells + cells_for(transposed_shape()), format_, shape_};
  }

  void fill(RowFiller<Scalar> source) override {
    const RowBlocks blocks(shape_);
    parallel_for(blocks.count(), [&](Index i) { write_rows(blocks.read(i, source), blocks.first_row(i)); });
  }

  void write_rows(ConstView<Scalar> rows, Index first_row) override {
    const Timed timed("packing weights");
    transposed_.write(rows.transpose(), 0, first_row);
    if (keeps_untransposed_) untransposed_.write(rows, first_row, 0);
  }

  void read_row(Index row, Scalar* out) const override { transposed_.read_column(row, out); }

  void multiply(ConstView<Scalar> x, View<Scalar> y, const Scalar* bias) const override {
    tinylm::multiply(x, transposed_, y, {.bias = bias});
  }

  const PackedView<Scalar>* untransposed() const override {
    return keeps_untransposed_ ? &untransposed_ : nullptr;
  }

 private:
  Shape transposed_shape() const { return {shape_.cols, shape_.rows}; }
  Index cells_for(Shape shape) const { return PackedView<Scalar>::cells_needed(format_, shape); }

  Shape shape_;
  Format format_;
  bool keeps_untransposed_;
  PackedView<Scalar> transposed_;    // Wᵀ, for y = x·Wᵀ
  PackedView<Scalar> untransposed_;  // W, for dx = dy·W
};

}  // namespace tinylm
