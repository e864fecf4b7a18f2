#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/gradients.hpp"
#include "tinylm/tensor/matmul.hpp"

namespace tinylm {

struct MuonOptions {
  double relative_rate = 2;  // its learning rate over Adam's
  double momentum = 0.8;
  Index iterations = 4;
};

/// Pushes all singular values of `x` towards 1 and keeps its singular vectors, by Newton-Schulz iteration:
///   X ← X·(a + b·A + c·A²) with A = XᵀX,
/// which applies as + bs³ + cs⁵ to each singular value s. The coefficients, Keller Jordan's, give up
/// converging exactly for raising small values quickly: all end between about 0.7 and 1.2.
template <class Scalar>
void orthogonalize(Tensor<Scalar>& x, Index iterations, Format format) {
  constexpr Scalar a = 3.4445, b = -4.7750, c = 2.0315;
  const Packer<Scalar> pack = {format};
  const bool is_tall = x.rows() >= x.cols();  // a wide X is treated as its transpose, to keep A small
  const Index size = std::min(x.rows(), x.cols());
  auto gram = Tensor<Scalar>::scratch(size, size);
  auto polynomial = Tensor<Scalar>::scratch(size, size);
  auto next = Tensor<Scalar>::scratch(x.rows(), x.cols());

  x *= 1 / (x.norm() + Scalar{1e-20F});  // no singular value exceeds this norm
  for (Index i = 0; i < iterations; ++i) {
    const auto packed_x = pack(x);
    is_tall ? multiply(x.transpose(), packed_x, gram) : multiply(x, pack(x.transpose()), gram);
    multiply(gram, pack(gram), polynomial);
    polynomial.noalias() = b * gram + c * polynomial;
    polynomial.diagonal().array() += a;
    is_tall ? multiply(x, pack(polynomial), next) : multiply(polynomial, packed_x, next);
    std::swap(x, next);
  }
}

/// Muon updates the blocks' matrices by their momentum, orthogonalized. A gradient is dominated by a few
/// directions; this lets the rare ones learn as fast.
template <class Scalar>
class Muon {
 public:
  Muon(ParameterTable<Scalar>& table, const MuonOptions& options, double weight_decay = 0)
      : table_(table), options_(options), weight_decay_(weight_decay) {
    check_positive("Muon's relative rate", options.relative_rate);
    check_fraction("Muon's momentum", options.momentum);
    check_count("Muon's iterations", options.iterations, 1, 100);
    for (Index id = 0; id < table.size(); ++id) {
      if (updates(table[id])) momenta_.push_back({id, {table[id].shape.rows, table[id].shape.cols}});
    }
  }

  static bool updates(const Parameter<Scalar>& parameter) {
    return parameter.role == Role::matrix && !parameter.is_frozen();
  }

  void for_each_state(const auto& visit) {
    for (auto& [id, momentum] : momenta_) {
      if (!table_[id].is_frozen()) visit(table_[id].name + ".momentum", momentum);
    }
  }

  /// As Adam::step, with Adam's rate, at which the weights also decay.
  void step(Gradients<Scalar>& gradients, double rate, double scale = 1) {
    const Timed timed("Muon");
    table_.check_has_size(parameters_, "this optimizer");
    const auto beta = static_cast<Scalar>(options_.momentum);
    parallel_for(std::ssize(momenta_), [&](Index i) {
      auto& [id, momentum] = momenta_[i];
      Parameter<Scalar>& parameter = table_[id];
      if (parameter.is_frozen()) return;  // since this optimizer was made
      parameter.check_has_values();
      const auto [rows, cols] = parameter.shape;
      const auto gradient = gradients[id] * static_cast<Scalar>(scale);
      auto direction = Tensor<Scalar>::scratch(rows, cols);

      momentum.noalias() = beta * momentum + gradient;
      direction.noalias() = beta * momentum + gradient;  // Nesterov's look ahead
      orthogonalize(direction, options_.iterations, table_.storage().format);
      // A tall matrix spreads the same norm over more outputs, so it takes a longer step.
      const double step_size =
          rate * options_.relative_rate *
          std::sqrt(std::max(1.0, static_cast<double>(rows) / static_cast<double>(cols)));
      parameter.value.noalias() = static_cast<Scalar>(1 - rate * weight_decay_) * parameter.value -
                                  static_cast<Scalar>(step_size) * direction;

      gradients[id].setZero();
      parameter.repack();
    });
  }

 private:
  struct Momentum {
    Index id;
    Tensor<Scalar> value;
  };

  ParameterTable<Scalar>& table_;
  MuonOptions options_;
  double weight_decay_;
  Index parameters_ = table_.size();
  std::vector<Momentum> momenta_;
};

}  // namespace tinylm
