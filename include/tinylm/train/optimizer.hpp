#pragma once

#include <optional>

#include "tinylm/train/adam.hpp"
#include "tinylm/train/muon.hpp"

namespace tinylm {

/// Adam for everything, or Muon for the blocks' matrices and Adam for the rest.
template <class Scalar>
class Optimizer {
 public:
  Optimizer(ParameterTable<Scalar>& table, const AdamOptions& adam, const std::optional<MuonOptions>& muon)
      : adam_(table, adam, [&](const Parameter<Scalar>& parameter) {
          return !muon || !Muon<Scalar>::updates(parameter);
        }) {
    if (muon) muon_.emplace(table, *muon, adam.weight_decay);
  }

  /// Applies scale · gradients and leaves them zero.
  void step(Gradients<Scalar>& gradients, double rate, double scale = 1) {
    adam_.step(gradients, rate, scale);
    if (muon_) muon_->step(gradients, rate, scale);
  }

 private:
  Adam<Scalar> adam_;
  std::optional<Muon<Scalar>> muon_;
};

}  // namespace tinylm
