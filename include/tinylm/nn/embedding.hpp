#pragma once

#include <span>
#include <string>

#include "tinylm/nn/gradients.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// torch.nn.Embedding: a table with a row for each id: of a token, or of a position.
template <class Scalar>
class Embedding {
 public:
  /// With Role::head the table also serves as the output matrix, and starts as small as one.
  Embedding(ParameterTable<Scalar>& table, const std::string& name, Index ids, Index width,
            Role role = Role::embedding)
      : weight_(&table.add(name + ".weight", role, {ids, width}, role == Role::head ? width : 0)) {}

  const Parameter<Scalar>& weight() const { return *weight_; }

  /// y [ids, width] = the rows of `ids`
  void forward(std::span<const TokenId> ids, View<Scalar> y) const {
    check(ids, y);
    for_each_row(y, [&](Index row) { weight_->read_row(ids[row], y.row(row).data()); });
  }

  /// Each id's row receives the sum of the gradients of the places where it was used.
  void backward(std::span<const TokenId> ids, ConstView<Scalar> dy, Gradients<Scalar>& gradients) const {
    check(ids, dy);
    if (weight_->is_frozen()) return;
    Tensor<Scalar>& d_weight = gradients.of(weight_);
    for (Index row = 0; row < dy.rows(); ++row) row_of(d_weight, ids[row]) += row_of(dy, row);
  }

 private:
  void check(std::span<const TokenId> ids, ConstView<Scalar> rows) const {
    weight_->check_has_values();
    check_shape(weight_->name, rows, {std::ssize(ids), weight_->shape.cols});
    for (const TokenId id : ids) {
      if (id < 0 || id >= weight_->shape.rows) {
        throw InputError(weight_->name, ": id ", id, " is outside the table's ", weight_->shape.rows,
                         " rows");
      }
    }
  }

  const Parameter<Scalar>* weight_;
};

}  // namespace tinylm
