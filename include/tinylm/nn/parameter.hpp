// One named weight of a model.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/tensor/packed_weight.hpp"

namespace tinylm {

enum class Role {
  embedding,  // [vocabulary, width], looked up
  head,       // [vocabulary, width], multiplied; when tied, looked up too
  positions,  // [context, width], looked up
  matrix,     // [outputs, inputs], multiplied
  gain,       // [1, width]
  bias,       // [1, width]
};

/// How weights are held.
struct Storage {
  Format format = Format::f32;                         // of the packed matrices
  bool trainable = true;                               // or else frozen
  Granularity granularity = Granularity::per_channel;  // of a quantized format's scales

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

/// torch.nn.Parameter: the master copy that an optimizer updates, and a PackedWeight for products. A frozen
/// matrix has only the second.
template <class Scalar>
class Parameter {
 public:
  Parameter(std::string name, Role role, Shape shape, Index fan_in, Index id, Storage storage = {})
      : name(std::move(name)), role(role), shape(shape), fan_in(fan_in), id(id), storage_(storage) {}

  const std::string name;
  const Role role;
  const Shape shape;
  const Index fan_in;  // sets the scale of its initial values; 0 for the role's default
  const Index id;      // its place in the table

  /// Whether it is the last matrix of a residual branch, which may start at zero.
  bool ends_a_branch = false;
  /// The exact values. Empty if it is frozen and packable. Call `repack` after a change.
  Tensor<Scalar> value;

  const PackedWeight<Scalar>& packed() const { return packed_; }
  PackedWeight<Scalar>& packed() { return packed_; }

  Storage storage() const { return storage_; }
  /// `requires_grad == False`: it has no gradient, and no optimizer changes it.
  bool is_frozen() const { return !storage_.trainable; }
  bool is_vector() const { return role == Role::gain || role == Role::bias; }
  bool is_vocabulary_table() const { return role == Role::embedding || role == Role::head; }
  bool is_multiplied() const { return role == Role::matrix || role == Role::head; }
  /// Whether it is kept only packed when it is frozen.
  bool is_packable() const { return !is_vector() && role != Role::positions; }
  /// The format that holds all that is known of it.
  Format precision() const { return keeps_value() ? Format::f32 : storage_.format; }
  Index count() const { return shape.rows * shape.cols; }
  Index bytes() const { return value.size() * Index{sizeof(Scalar)} + packed_.bytes(); }

  bool has_values() const { return value.size() > 0 || packed_.is_allocated(); }
  void check_has_values() const {
    if (has_values()) return;
    throw ConfigError("'", name,
                      "' has no values yet: call initialize on its table after adding the last layer");
  }

  std::vector<RowBlock> row_blocks() const {
    const RowBlocks cut(shape);
    std::vector<RowBlock> blocks(cut.count());
    for (Index i = 0; i < cut.count(); ++i) blocks[i] = {id, cut.first_row(i), cut.rows(i)};
    return blocks;
  }

  /// Sets all values, a block at a time and in parallel: source(first_row, rows) writes into `rows`.
  /// It may be asked for a block more than once.
  void fill(RowFiller<Scalar> source) {
    check_has_values();
    if (!keeps_value()) return packed_.fill(source);
    const RowBlocks blocks(shape);
    parallel_for(blocks.count(), [&](Index i) {
      value.middleRows(blocks.first_row(i), blocks.rows(i)).noalias() = blocks.read(i, source);
      repack({id, blocks.first_row(i), blocks.rows(i)});
    });
  }

  void assign(ConstView<Scalar> values) {
    check_shape(name, values, shape);
    fill([&](Index first_row, Tensor<Scalar>& rows) { rows = values.middleRows(first_row, rows.rows()); });
  }

  void repack(const RowBlock& block) {
    check_has_values();
    if (keeps_value() && packed_.is_allocated())
      packed_.write_rows(value.middleRows(block.first_row, block.rows), block.first_row);
  }
  void repack() { repack({id, 0, shape.rows}); }

  /// Copies one row to `out`, from the most exact form that there is.
  void read_row(Index row, Scalar* out) const {
    if (!keeps_value()) return packed_.read_row(row, out);
    std::copy_n(value.row(row).data(), shape.cols, out);
  }

  /// The packed form, still without memory, that it would have in `storage`. Empty if it would have none.
  PackedWeight<Scalar> packed_form(Storage storage) const {
    if (storage.trainable ? !is_multiplied() : !is_packable()) return {};
    return {name, shape, {storage.format, storage.granularity, is_vocabulary_table(), storage.trainable}};
  }

  /// A copy of a packable parameter in `storage`.
  PackedWeight<Scalar> packed_copy(Storage storage) const {
    check_has_values();
    PackedWeight<Scalar> copy = packed_form(storage);
    copy.allocate();
    copy.fill(rows_of(*this));
    return copy;
  }

 private:
  template <class>
  friend class ParameterTable;

  bool keeps_value() const { return !is_frozen() || !is_packable(); }

  Storage storage_;
  PackedWeight<Scalar> packed_;
};

}  // namespace tinylm
