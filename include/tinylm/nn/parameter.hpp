// One named weight of a model, in each form that its use calls for.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/tensor/formats/conditioning.hpp"
#include "tinylm/tensor/packed.hpp"
#include "tinylm/tensor/quantize.hpp"

namespace tinylm {

enum class Role {
  embedding,  // [vocabulary, width], looked up
  head,       // [vocabulary, width], multiplied; when tied, looked up too
  positions,  // [context, width], looked up
  matrix,     // [outputs, inputs], multiplied
  gain,       // [1, width]
  bias,       // [1, width]
};

/// How a model holds its weights.
struct Storage {
  Format format = Format::f32;                         // of the packed matrices
  bool trainable = true;                               // also keep the exact values, and W packed beside Wᵀ
  Granularity granularity = Granularity::per_channel;  // of int8

  bool operator==(const Storage&) const = default;
};

/// A run of one parameter's rows: a task small enough to stay in the cache and to balance threads.
struct RowBlock {
  Index id;
  Index first_row;
  Index rows;

  /// These rows of a tensor as one flat array. It includes the padding, which holds zeros.
  template <class Scalar>
  auto of(Tensor<Scalar>& tensor) const {
    return row_part(tensor, first_row, 0, rows * tensor.outerStride());
  }
};

template <class Scalar>
class Parameter {
 public:
  Parameter(std::string name, Role role, Shape shape, Index fan_in, Index id)
      : name(std::move(name)), role(role), shape(shape), fan_in(fan_in), id(id) {}

  const std::string name;
  const Role role;
  const Shape shape;
  const Index fan_in;  // sets the scale of its initial values; 0 for the role's default
  const Index id;      // its place in the table

  /// Whether it is the last matrix of a residual branch, which may start at zero.
  bool ends_a_branch = false;
  /// The exact values. Empty for a matrix of a model that is not trainable. Call `repack` after a change.
  Tensor<Scalar> value;
  /// How an int8 matrix was rewritten before it was rounded.
  Conditioning conditioning;

  /// Wᵀ, for y = x·Wᵀ.
  const PackedView<Scalar>& packed_transpose() const { return transpose_; }
  /// W, for dx = dy·W.
  const PackedView<Scalar>& packed() const { return packed_; }

  bool is_vector() const { return role == Role::gain || role == Role::bias; }
  bool is_vocabulary_table() const { return role == Role::embedding || role == Role::head; }
  bool is_multiplied() const { return role == Role::matrix || role == Role::head; }
  /// Whether a frozen model keeps it only packed.
  bool is_packable() const { return !is_vector() && role != Role::positions; }
  bool is_quantized() const { return transpose_.format() == Format::int8; }
  Index bytes() const { return value.size() * Index{sizeof(Scalar)} + transpose_.bytes() + packed_.bytes(); }

  void check_has_values() const {
    if (value.size() > 0 || transpose_.rows() > 0) return;
    throw ConfigError("'", name,
                      "' has no values yet: call initialize on its table after adding the last layer");
  }

  /// Cut where threads can pack side by side.
  std::vector<RowBlock> row_blocks() const {
    const Index step = round_up(ceil_div(8192, shape.cols), 32);
    std::vector<RowBlock> blocks;
    for (Index row = 0; row < shape.rows; row += step)
      blocks.push_back({id, row, std::min(step, shape.rows - row)});
    return blocks;
  }

  /// Sets all values, a block at a time and in parallel: source(first_row, rows) writes into `rows`.
  /// For int8 it may be asked for a block more than once.
  void fill(FunctionRef<void(Index, Tensor<Scalar>&)> source) {
    check_has_values();
    const std::vector<RowBlock> blocks = row_blocks();
    const auto block_values = [&](Index i) {
      auto rows = Tensor<Scalar>::scratch(blocks[i].rows, shape.cols);
      source(blocks[i].first_row, rows);
      return rows;
    };
    if constexpr (PackedView<Scalar>::has_kernels) {
      if (is_quantized()) return fill_quantized(std::ssize(blocks), blocks[0].rows, block_values);
    }
    parallel_for(std::ssize(blocks), [&](Index i) {
      const Tensor<Scalar> rows = block_values(i);
      if (value.size() > 0) value.middleRows(blocks[i].first_row, rows.rows()).noalias() = rows;
      pack(rows, blocks[i].first_row);
    });
  }

  void assign(ConstView<Scalar> values) {
    check_shape(name, values, shape);
    fill([&](Index first_row, Tensor<Scalar>& rows) { rows = values.middleRows(first_row, rows.rows()); });
  }

  void repack(const RowBlock& block) {
    check_has_values();
    pack(value.middleRows(block.first_row, block.rows), block.first_row);
  }
  void repack() { repack({id, 0, value.rows()}); }

  /// Copies one row to `out`, from whichever form there is.
  void read_row(Index row, Scalar* out) const {
    if (value.size() > 0) {
      std::copy_n(value.row(row).data(), shape.cols, out);
      return;
    }
    transpose_.read_column(row, out);
    if constexpr (PackedView<Scalar>::has_kernels) {
      if (is_quantized()) conditioning.restore(out, shape.cols);
    }
  }

 private:
  template <class>
  friend class ParameterTable;

  /// Chooses the packed forms that `storage` keeps. place(shape) gives the memory of one.
  template <class Place>
  void lay_out(Storage storage, const Place& place) {
    const bool keeps_transpose = storage.trainable ? is_multiplied() : is_packable();
    transpose_ = keeps_transpose ? place(Shape{shape.cols, shape.rows}) : PackedView<Scalar>();
    packed_ = storage.trainable && is_multiplied() ? place(shape) : PackedView<Scalar>();
    granularity_ = storage.granularity;
  }

  void pack(ConstView<Scalar> rows, Index first_row) {
    const Timed timed("packing weights");
    if (transpose_.rows() > 0) transpose_.write(rows.transpose(), 0, first_row);
    if (packed_.rows() > 0) packed_.write(rows, first_row, 0);
  }

  void fill_quantized(Index blocks, Index block_rows, BlockSource block) {
    if (is_vocabulary_table()) {
      const Index samples = std::min<Index>(blocks, 64);
      conditioning.measure(shape.cols, samples, [&](Index i) { return block(i * blocks / samples); });
    }
    const auto conditioned_block = [&](Index i) {
      Tensor<float> rows = block(i);
      conditioning.apply_to_weights(rows);
      return rows;
    };
    quantize_into(transpose_, blocks, block_rows, conditioned_block, granularity_, name);
  }

  PackedView<Scalar> transpose_;
  PackedView<Scalar> packed_;
  Granularity granularity_ = Granularity::per_channel;
};

}  // namespace tinylm
