// The table of a model's weights. A layer registers each one once; initializing, optimizing, saving and
// checking gradients are loops over the table.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/random.hpp"
#include "tinylm/tensor/packed.hpp"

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
  Format format = Format::f32;  // of the packed matrices
  bool trainable = true;        // also keep exact values and packed transposes
};

/// One named weight, in each form that its storage calls for.
template <class Scalar>
class Parameter {
 public:
  Parameter(std::string name, Role role, Shape shape, Index fan_in, Index id, Storage storage)
      : name(std::move(name)), role(role), shape(shape), fan_in(fan_in), id(id), storage_(storage) {}

  const std::string name;
  const Role role;
  const Shape shape;
  const Index fan_in;  // sets the scale of its initial values; 0 for the role's default
  const Index id;      // its place in the table

  /// The exact values. Empty for a matrix of a model that is not trainable. Call `repack` after a change.
  Tensor<Scalar> value;

  /// Wᵀ, for y = x·Wᵀ.
  const PackedView<Scalar>& packed_transpose() const { return transpose_; }
  /// W, for dx = dy·W.
  const PackedView<Scalar>& packed() const { return packed_; }

  bool is_vector() const { return role == Role::gain || role == Role::bias; }
  bool is_multiplied() const { return role == Role::matrix || role == Role::head; }
  /// Whether a frozen model keeps it only packed.
  bool is_packable() const { return !is_vector() && role != Role::positions; }
  Index bytes() const { return value.size() * Index{sizeof(Scalar)} + transpose_.bytes() + packed_.bytes(); }

  /// Makes room for the values, which start as zeros. Registering alone takes no memory.
  void allocate() {
    if (storage_.trainable || !is_packable()) value.resize(shape.rows, shape.cols);
    if (is_multiplied() || value.size() == 0) transpose_ = {storage_.format, Shape{shape.cols, shape.rows}};
    if (is_multiplied() && storage_.trainable) packed_ = {storage_.format, shape};
  }

  /// Sets the rows from `first_row` on, in every form. Threads may set different blocks of 32 rows at once.
  template <class AnyMatrix>
  void assign(const AnyMatrix& rows, Index first_row = 0) {
    check_shape(name, rows, {std::min(rows.rows(), shape.rows - first_row), shape.cols});
    if (value.size() > 0) value.view(first_row, 0, shape_of(rows)) = rows;
    pack(rows, first_row);
  }

  void repack(Index first_row, Index rows) { pack(value.middleRows(first_row, rows), first_row); }
  void repack() { repack(0, value.rows()); }

  /// Copies one row to `out`, from whichever form there is.
  void read_row(Index row, Scalar* out) const {
    if (value.size() == 0) return transpose_.read_column(row, out);
    std::copy_n(value.row(row).data(), shape.cols, out);
  }

  /// Repacks the exact values for another storage, and drops what that does not keep.
  void convert(Storage storage) {
    const Tensor<Scalar> exact = std::exchange(value, {});
    release();
    storage_ = storage;
    allocate();
    assign(exact);
  }

  void release() {
    value = {};
    transpose_ = {};
    packed_ = {};
  }

 private:
  template <class AnyMatrix>
  void pack(const AnyMatrix& rows, Index first_row) {
    if (transpose_.rows() > 0) transpose_.write(rows.transpose(), 0, first_row);
    if (packed_.rows() > 0) packed_.write(rows, first_row, 0);
  }

  Storage storage_;
  PackedMatrix<Scalar> transpose_;
  PackedMatrix<Scalar> packed_;
};

template <class Scalar>
class ParameterTable {
 public:
  explicit ParameterTable(Storage storage = {}) : storage_(storage) {}

  /// The reference stays valid for as long as the table lives, even if the table moves.
  Parameter<Scalar>& add(std::string name, Role role, Shape shape, Index fan_in = 0) {
    if (shape.rows <= 0 || shape.cols <= 0) throw ShapeError(name, ": a weight cannot have shape ", shape);
    entries_.push_back(
        std::make_unique<Parameter<Scalar>>(std::move(name), role, shape, fan_in, size(), storage_));
    return *entries_.back();
  }

  Index size() const { return std::ssize(entries_); }
  Parameter<Scalar>& operator[](Index id) { return *entries_[id]; }
  const Parameter<Scalar>& operator[](Index id) const { return *entries_[id]; }
  Storage storage() const { return storage_; }

  /// Null if there is none of that name.
  const Parameter<Scalar>* find(std::string_view name) const {
    for (const auto& entry : entries_) {
      if (entry->name == name) return entry.get();
    }
    return nullptr;
  }

  /// The number of weights.
  Index count() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->shape.rows * entry->shape.cols;
    return total;
  }

  Index bytes() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->bytes();
    return total;
  }

  void check_trainable(std::string_view operation) const {
    if (!storage_.trainable) throw ConfigError(std::string(operation), " needs a model that is trainable");
  }

  /// Changes the format of the products, or freezes the model to free what only training needs.
  void convert(Storage storage) {
    if (storage.trainable == storage_.trainable && storage.format == storage_.format) return;
    check_trainable("changing the storage");
    for (const auto& entry : entries_) entry->convert(storage);
    storage_ = storage;
  }

 private:
  Storage storage_;
  std::vector<std::unique_ptr<Parameter<Scalar>>> entries_;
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

/// Cuts one parameter where `assign` and `repack` allow.
template <class Scalar>
std::vector<RowBlock> row_blocks(const Parameter<Scalar>& parameter) {
  const auto [rows, cols] = parameter.shape;
  const Index step = round_up(ceil_div(8192, cols), 32);
  std::vector<RowBlock> blocks;
  for (Index row = 0; row < rows; row += step)
    blocks.push_back({parameter.id, row, std::min(step, rows - row)});
  return blocks;
}

template <class Scalar>
std::vector<RowBlock> row_blocks(const ParameterTable<Scalar>& table) {
  std::vector<RowBlock> blocks;
  for (Index id = 0; id < table.size(); ++id) {
    for (const RowBlock& block : row_blocks(table[id])) blocks.push_back(block);
  }
  return blocks;
}

/// Allocates a parameter and sets it block by block, in parallel: fill(first_row, rows) writes into `rows`.
template <class Scalar, class Fill>
void fill_parameter(Parameter<Scalar>& parameter, const Fill& fill) {
  parameter.allocate();
  const std::vector<RowBlock> blocks = row_blocks(parameter);
  parallel_for(std::ssize(blocks), [&](Index i) {
    auto rows = Tensor<Scalar>::scratch(blocks[i].rows, parameter.shape.cols);
    fill(blocks[i].first_row, rows);
    parameter.assign(rows, blocks[i].first_row);
  });
}

}  // namespace tinylm
