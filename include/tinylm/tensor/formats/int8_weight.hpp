#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/tensor/formats/hadamard_rotation.hpp"
#include "tinylm/tensor/formats/weight_format.hpp"
#include "tinylm/tensor/quantize.hpp"

namespace tinylm {

/// Symmetric int8 after a Hadamard rotation (W8A8).
///
/// In a file, NAME holds the quantized values, NAME.scales the scale of each row, and for a centred matrix
/// NAME.statistics its center and spread. They are copied as they are, so saving and loading lose nothing.
template <std::same_as<float> Scalar>
class Int8Weight final : public WeightFormat<Scalar> {
 public:
  Int8Weight(std::string name, Shape shape, Granularity granularity, bool is_centered)
      : name_(std::move(name)), shape_(shape), granularity_(granularity), is_centered_(is_centered) {}

  static bool is_stored_in(const TensorSource& source, const std::string& name) {
    return source.dtype(name) == "I8" && !source.dtype(name + scales_suffix).empty();
  }

  Index cells_needed() const override {
    return PackedView<Scalar>::cells_needed(Format::int8, {shape_.cols, shape_.rows});
  }
  void place(Scalar* cells) override { transposed_ = {cells, Format::int8, {shape_.cols, shape_.rows}}; }

  void fill(RowFiller<Scalar> source) override {
    const RowBlocks blocks(shape_);
    if (is_centered_) {
      const Index samples = std::min<Index>(blocks.count(), 64);
      rotation_.measure(shape_.cols, samples,
                        [&](Index i) { return blocks.read(i * blocks.count() / samples, source); });
    }
    const auto rotated = [&](Index i) {
      Tensor<Scalar> rows = blocks.read(i, source);
      rotation_.apply_to_weights(rows);
      return rows;
    };
    std::vector<Scalar> magnitudes(blocks.count());
    if (granularity_ == Granularity::per_tensor)
      parallel_for(blocks.count(), [&](Index i) { magnitudes[i] = rotated(i).cwiseAbs().maxCoeff(); });
    const Scalar shared = *std::max_element(magnitudes.begin(), magnitudes.end());
    parallel_for(blocks.count(), [&](Index i) {
      const QuantizedMatrix rows = detail::quantize_rows(rotated(i), shared, name_);
      transposed_.write_quantized(rows.values, rows.scales, blocks.first_row(i));
    });
  }

  void read_row(Index row, Scalar* out) const override {
    transposed_.read_column(row, out);
    rotation_.restore(out, shape_.cols);
  }

  void multiply(ConstView<Scalar> x, View<Scalar> y, const Scalar* bias) const override {
    rotation_.multiply(x, transposed_, y, bias);
  }

  std::vector<TensorToWrite> tensors() const override {
    const auto values = [this](std::span<std::byte> bytes) {
      for_each_index(shape_.rows, shape_.rows * shape_.cols, [&](Index row) {
        transposed_.read_quantized(row, reinterpret_cast<std::int8_t*>(&bytes[row * shape_.cols]));
      });
    };
    const auto scales = [this](std::span<std::byte> bytes) {
      std::memcpy(bytes.data(), transposed_.column_scales(), bytes.size());
    };
    const auto statistics = [this](std::span<std::byte> bytes) {
      const std::size_t row_bytes = bytes.size() / 2;
      for (Index row = 0; row < 2; ++row)
        std::memcpy(&bytes[row * row_bytes], rotation_.statistics.row(row).data(), row_bytes);
    };
    std::vector<TensorToWrite> tensors = {{name_, "I8", {shape_.rows, shape_.cols}, values},
                                          {name_ + scales_suffix, "F32", {shape_.rows}, scales}};
    if (is_centered_) tensors.push_back({name_ + statistics_suffix, "F32", {2, shape_.cols}, statistics});
    return tensors;
  }

  void load(const TensorSource& source) override {
    const RowBlocks blocks(shape_);
    const Index cols = shape_.cols;
    parallel_for(blocks.count(), [&](Index i) {
      const Index first = blocks.first_row(i), rows = blocks.rows(i);
      auto values = Tensor<std::int8_t>::scratch(1, rows * cols);
      auto scales = Tensor<Scalar>::scratch(1, rows);
      source.read_bytes(name_, first * cols, std::as_writable_bytes(std::span(values.data(), rows * cols)));
      source.read_floats(name_ + scales_suffix, first, std::span(scales.data(), rows));
      transposed_.write_quantized(Matrix<std::int8_t>::Map(values.data(), rows, cols), scales, first);
    });
    if (!is_centered_) return;
    rotation_.statistics.resize(2, cols);
    for (Index row = 0; row < 2; ++row)
      source.read_floats(name_ + statistics_suffix, row * cols,
                         std::span(&rotation_.statistics(row, 0), cols));
  }

 private:
  static constexpr const char* scales_suffix = ".scales";
  static constexpr const char* statistics_suffix = ".statistics";

  std::string name_;
  Shape shape_;
  Granularity granularity_;
  bool is_centered_;
  HadamardRotation rotation_;
  PackedView<Scalar> transposed_;  // of the rotated W
};

}  // namespace tinylm
