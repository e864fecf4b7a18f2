// Two additions to the way Eigen evaluates, as in its manual's "Adding a new expression type": a row that
// stands for many, and a check on the shapes of each element-by-element operation that involves a tensor.
#pragma once

#include "tinylm/tensor/expressions/operands.hpp"

namespace tinylm::detail {

/// `values` if it has `rows` rows, or else its one row that many times. Which of the two is known only at
/// run time, and unlike Eigen's replicate() this stays vectorized.
template <class Values>
class Broadcast : public Eigen::internal::generic_xpr_base<Broadcast<Values>>::type {
 public:
  using Nested = Broadcast;

  Broadcast(const Values& values, Index rows) : values_(values), rows_(rows) {}

  Index rows() const { return rows_; }
  Index cols() const { return values_.cols(); }
  const Values& nestedExpression() const { return values_; }  // NOLINT(readability-identifier-naming)

 private:
  Eigen::internal::ref_selector<Values>::type values_;
  Index rows_;
};

template <class Values>
auto broadcast(const Eigen::DenseBase<Values>& values, Index rows) {
  if constexpr (Values::RowsAtCompileTime == 1 && (Values::Flags & Eigen::DirectAccessBit) == 0) {
    return values.colwise().replicate(rows);  // which computes a row such as a.colwise().mean() only once
  } else {
    return Broadcast<Values>(values.derived(), rows);
  }
}

/// CheckedOperators declares this friend, so C++ finds it only for a type with a tensor somewhere in it.
template <class Expression>
concept HoldsTensor = requires(const Expression* expression) { holds_tensor(expression); };

}  // namespace tinylm::detail

// NOLINTBEGIN(readability-identifier-naming): the names are Eigen's
namespace Eigen::internal {

template <class Values>
struct traits<tinylm::detail::Broadcast<Values>> : traits<Values> {
  enum { RowsAtCompileTime = Dynamic, MaxRowsAtCompileTime = Dynamic, Flags = Values::Flags & RowMajorBit };
};

template <class Values>
struct evaluator<tinylm::detail::Broadcast<Values>> : evaluator_base<tinylm::detail::Broadcast<Values>> {
  using XprType = tinylm::detail::Broadcast<Values>;
  enum {
    CoeffReadCost = evaluator<Values>::CoeffReadCost,
    Flags = Values::IsRowMajor ? evaluator<Values>::Flags & (RowMajorBit | PacketAccessBit) : 0,
    Alignment = 0
  };

  explicit evaluator(const XprType& broadcast)
      : values(broadcast.nestedExpression()), row_mask(broadcast.nestedExpression().rows() == 1 ? 0 : -1) {}

  Values::Scalar coeff(Index row, Index col) const { return values.coeff(row & row_mask, col); }

  template <int load_mode, class Packet>
  EIGEN_ALWAYS_INLINE Packet packet(Index row, Index col) const {
    return values.template packet<load_mode, Packet>(row & row_mask, col);
  }

  /// Eigen 5 reads a ragged end with this.
  template <int load_mode, class Packet>
  EIGEN_ALWAYS_INLINE Packet packetSegment(Index row, Index col, Index first, Index count) const {
    return values.template packetSegment<load_mode, Packet>(row & row_mask, col, first, count);
  }

  // Without LinearAccessBit nothing reads by one index, but Eigen's blocks compile a branch that would.
  Values::Scalar coeff(Index) const { __builtin_unreachable(); }

  template <int load_mode, class Packet>
  Packet packet(Index) const {
    __builtin_unreachable();
  }

  template <int load_mode, class Packet>
  Packet packetSegment(Index, Index, Index) const {
    __builtin_unreachable();
  }

  evaluator<Values> values;
  Index row_mask;
};

/// Reaches what no operator of ours sees, such as a.cwiseAbs().cwiseMax(b).sum(). Without NDEBUG, Eigen's
/// own assertion comes first.
template <class Operation, class Left, class Right>
  requires tinylm::detail::HoldsTensor<Left> || tinylm::detail::HoldsTensor<Right>
struct evaluator<CwiseBinaryOp<Operation, Left, Right>>
    : binary_evaluator<CwiseBinaryOp<Operation, Left, Right>> {
  using XprType = CwiseBinaryOp<Operation, Left, Right>;

  EIGEN_ALWAYS_INLINE explicit evaluator(const XprType& expression) : binary_evaluator<XprType>(expression) {
    tinylm::check_shape("element by element", expression.rhs(), tinylm::shape_of(expression.lhs()));
  }
};

}  // namespace Eigen::internal
// NOLINTEND(readability-identifier-naming)
