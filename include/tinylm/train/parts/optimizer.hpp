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

  void for_each_state(const auto& visit) {
    adam_.for_each_state(visit);
    if (muon_) muon_->for_each_state(visit);
  }

  /// Applies scale · gradients as step `number`, counted from 0, and leaves them zero.
  void step(Index number, Gradients<Scalar>& gradients, double rate, double scale = 1) {
    adam_.set_steps_done(number);
    adam_.step(gradients, rate, scale);
    if (muon_) muon_->step(gradients, rate, scale);
  }

 private:
  Adam<Scalar> adam_;
  std::optional<Muon<Scalar>> muon_;
};

}  // namespace tinylm
