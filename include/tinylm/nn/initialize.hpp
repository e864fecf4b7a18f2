// Random starting weights.
#pragma once

#include <cmath>
#include <cstdint>

#include "tinylm/core/random.hpp"
#include "tinylm/nn/parameter_table.hpp"

namespace tinylm {

struct InitOptions {
  std::uint64_t seed = 0;
  /// The standard deviation of an embedding that is only looked up, and of learned positions.
  double embedding_deviation = 1;
  /// Start the last matrix of each branch at zero, so that a block first passes its input on unchanged.
  bool silent_branches = false;
};

/// PyTorch's defaults: a layer with n inputs is uniform within ±1/√n, tables are normal, gains are 1.
/// Each row has its own random stream, so the result does not depend on the number of threads.
///
/// Only the parameters that have no values yet get them, so layers can be added to a loaded model. If there
/// are none such, all that are not frozen start anew.
template <class Scalar>
void initialize(ParameterTable<Scalar>& table, const InitOptions& options = {}) {
  const Index added = table.allocate();
  for (Index id = added == 0 ? 0 : table.size() - added; id < table.size(); ++id) {
    Parameter<Scalar>& parameter = table[id];
    if (added == 0 && parameter.is_frozen()) continue;
    const double bound = parameter.fan_in > 0 ? 1 / std::sqrt(static_cast<double>(parameter.fan_in)) : 0;
    const bool is_silent = options.silent_branches && parameter.ends_a_branch;
    const auto draw = [&](Random& random) -> double {
      if (is_silent) return 0;
      if (parameter.fan_in > 0) return bound * (2 * random.uniform() - 1);
      if (parameter.is_vector()) return parameter.role == Role::gain ? 1 : 0;
      return options.embedding_deviation * random.normal();
    };
    parameter.fill([&](Index first_row, Tensor<Scalar>& rows) {
      for (Index row = 0; row < rows.rows(); ++row) {
        Random random(derive_seed(derive_seed(options.seed, id), first_row + row));
        for (Scalar& weight : rows.row(row)) weight = static_cast<Scalar>(draw(random));
      }
    });
  }
}

}  // namespace tinylm
