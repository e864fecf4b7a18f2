// A weight matrix in the form that the kernels read. Each number format is a file in formats/.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tinylm/tensor/formats/float_weight.hpp"
#include "tinylm/tensor/formats/int8_weight.hpp"

namespace tinylm {

struct PackedWeightOptions {
  Format format = Format::f32;
  Granularity granularity = Granularity::per_channel;  // of a quantized format's scales
  bool is_centered = false;         // quantize each column's deviations from its mean, as a vocabulary needs
  bool keeps_untransposed = false;  // floats only: twice the memory, for a faster `multiply_backward`
};

/// The format in which `source` holds the weight `name`.
inline Format stored_format(const TensorSource& source, const std::string& name) {
  if (Int8Weight<float>::is_stored_in(source, name)) return Format::int8;
  return source.dtype(name) == "BF16" ? Format::bf16 : Format::f32;
}

/// A RowFiller that copies from anything with `read_row`.
template <class Weight>
auto rows_of(const Weight& weight) {
  return [&weight](Index first_row, auto& rows) {
    for (Index row = 0; row < rows.rows(); ++row) weight.read_row(first_row + row, &rows(row, 0));
  };
}

/// A prepacked weight W [outputs, inputs], as in oneDNN or PyTorch's quantized layers. It multiplies, reads a
/// row and saves itself, so that its users need not know its format.
template <class Scalar>
class PackedWeight {
 public:
  PackedWeight() = default;

  /// It takes no memory until `allocate`. `name` is that of its tensors in a file.
  PackedWeight(const std::string& name, Shape shape, const PackedWeightOptions& options = {})
      : shape_(shape), format_(options.format), form_(make_form(name, shape, options)) {}

  /// Gives them one block of memory, in their order, so that even small ones get huge pages. It is freed with
  /// the last of them. They must then be filled or loaded.
  static void allocate_together(std::span<PackedWeight> weights) {
    Index cells = 0;
    for (const PackedWeight& weight : weights) cells += weight.cells();
    const auto memory = std::make_shared<Buffer<Scalar>>();
    memory->reserve(cells);
    for (Scalar* next = memory->data(); PackedWeight& weight : weights) {
      if (!weight.form_) continue;
      weight.form_->place(next);
      weight.memory_ = memory;
      next += weight.cells();
    }
  }
  void allocate() { allocate_together({this, 1}); }

  bool is_allocated() const { return memory_ != nullptr; }
  Format format() const { return format_; }
  Index bytes() const { return cells() * Index{sizeof(Scalar)}; }

  /// Sets all values, in parallel. `source` may be asked for a block of rows more than once.
  void fill(RowFiller<Scalar> source) { form().fill(source); }
  /// Floats only: replaces one of the RowBlocks, or all rows.
  void write_rows(ConstView<Scalar> rows, Index first_row) { form().write_rows(rows, first_row); }
  /// out [inputs] = a row of W, as it was rounded
  void read_row(Index row, Scalar* out) const { form().read_row(row, out); }

  /// y [rows, outputs] = x·Wᵀ + bias
  void multiply(ConstView<Scalar> x, View<Scalar> y, const Scalar* bias = nullptr) const {
    check_shape("a weight's input", x, {x.rows(), shape_.cols});
    form().multiply(x, y, bias);
  }

  /// dx [rows, inputs] = dy·W. Unless W is kept, it is unpacked from Wᵀ a slice at a time.
  void multiply_backward(ConstView<Scalar> dy, View<Scalar> dx) const {
    if (const PackedView<Scalar>* kept = form().untransposed()) return tinylm::multiply(dy, *kept, dx);
    check_shape("a weight's gradient", dy, {dy.rows(), shape_.rows});
    if (may_overlap(dy, dx)) return multiply_backward(Tensor<Scalar>(dy), dx);
    // The product itself sums in blocks that divide this, so the slices do not change its bits.
    constexpr Index slice_rows = detail::block_cells * values_per_cell(Format::bf16);
    for (Index first = 0; first < shape_.rows; first += slice_rows) {
      const Index rows = std::min(slice_rows, shape_.rows - first);
      tinylm::multiply(dy.middleCols(first, rows), slice(first, rows), dx, {.accumulate = first > 0});
    }
  }

  /// The tensors that store it, which refer to it. None for floats, whose rows are stored as a plain matrix.
  std::vector<TensorToWrite> tensors() const {
    return form_ ? form_->tensors() : std::vector<TensorToWrite>();
  }
  /// `source` has all of its `tensors()`, in their shapes.
  void load(const TensorSource& source) { form().load(source); }

 private:
  static std::unique_ptr<WeightFormat<Scalar>> make_form(const std::string& name, Shape shape,
                                                         const PackedWeightOptions& options) {
    if (shape.rows <= 0 || shape.cols <= 0) throw ShapeError(name, ": a weight cannot have shape ", shape);
    if constexpr (PackedView<Scalar>::has_kernels) {
      if (options.format == Format::int8)
        return std::make_unique<Int8Weight<Scalar>>(name, shape, options.granularity, options.is_centered);
    }
    return std::make_unique<FloatWeight<Scalar>>(shape, options.format, options.keeps_untransposed);
  }

  Index cells() const { return form_ ? form_->cells_needed() : 0; }

  WeightFormat<Scalar>& form() const {
    if (!is_allocated()) throw ConfigError("a packed weight is used before `allocate`");
    return *form_;
  }

  /// Some rows of W, as the right side of a product.
  PackedMatrix<Scalar> slice(Index first_row, Index rows) const {
    const Timed timed("packing weights");
    auto packed = PackedMatrix<Scalar>::scratch(activation_format(format_), Shape{rows, shape_.cols});
    const RowBlocks blocks({rows, shape_.cols});
    const auto source = [&](Index first, Tensor<Scalar>& out) { rows_of (*this)(first_row + first, out); };
    for_each_index(blocks.count(), rows * shape_.cols,
                   [&](Index i) { packed.write(blocks.read<Scalar>(i, source), blocks.first_row(i), 0); });
    return packed;
  }

  Shape shape_;
  Format format_ = Format::f32;
  std::unique_ptr<WeightFormat<Scalar>> form_;
  std::shared_ptr<Buffer<Scalar>> memory_;
};

}  // namespace tinylm
