// What the trainer, a run, evaluation and generation need of a network. The Transformer is one such.
#pragma once

#include <concepts>
#include <optional>

#include "tinylm/model/batch.hpp"
#include "tinylm/model/config.hpp"
#include "tinylm/model/workspace.hpp"
#include "tinylm/nn/gradients.hpp"

namespace tinylm {

/// A network from tokens to scores for the next one, like a torch.nn.Module with a language-modelling head.
/// A derived class registers its layers in `parameters()` and gives `logits`. To be trained, it also has
///   Loss loss_and_backward(const Batch<Scalar>&, Workspace<Scalar>&, Gradients<Scalar>&) const
/// which is not virtual, so that a program that only generates compiles no backward pass.
template <class ScalarType>
class Model {
 public:
  using Scalar = ScalarType;

  virtual ~Model() = default;

  const Config& config() const { return config_; }
  ParameterTable<Scalar>& parameters() { return parameters_; }
  const ParameterTable<Scalar>& parameters() const { return parameters_; }

  /// An empty cache for one sequence.
  KvCache<Scalar> make_cache(std::optional<Format> format = {}) const {
    return parameters_.make_cache(format);
  }

  /// [rows, vocabulary]: for each token, the scores of the one after it. They live in the workspace.
  virtual View<Scalar> logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const = 0;

  /// [sequences, vocabulary]: the same for only the last token of each sequence, which is all that sampling
  /// needs.
  virtual View<Scalar> last_logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    return keep_last_rows<Scalar>(batch.segments, logits(batch, workspace));
  }

  virtual Loss loss(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    return cross_entropy_in_place<Scalar>(logits(batch, workspace), batch.targets, false);
  }

  /// A bidirectional model sees the token that it should predict, so its loss would be a lie.
  void check_is_causal(const char* task) const {
    if (!config_.causal) throw ConfigError(task, " needs a `causal` model, in which no token sees the next");
  }

 protected:
  Model(const ModelOptions& options, Storage storage) : config_(options), parameters_(storage) {}
  Model(Model&&) noexcept = default;
  Model& operator=(Model&&) noexcept = default;

 private:
  Config config_;
  ParameterTable<Scalar> parameters_;
};

template <class Network>
concept IsModel = std::derived_from<Network, Model<typename Network::Scalar>>;

/// A model together with its backward pass. Any model that has one converts to this.
template <class Scalar>
class BackwardPass {
 public:
  template <IsModel Network>
  BackwardPass(const Network& network)
      : model_(&network),
        run_([](const Model<Scalar>& model, const Batch<Scalar>& batch, Workspace<Scalar>& workspace,
                Gradients<Scalar>& gradients) {
          return static_cast<const Network&>(model).loss_and_backward(batch, workspace, gradients);
        }) {}

  const Model<Scalar>& model() const { return *model_; }

  /// Adds the gradient of loss.sum to `gradients`.
  Loss operator()(const Batch<Scalar>& batch, Workspace<Scalar>& workspace,
                  Gradients<Scalar>& gradients) const {
    return run_(*model_, batch, workspace, gradients);
  }

 private:
  const Model<Scalar>* model_;
  Loss (*run_)(const Model<Scalar>&, const Batch<Scalar>&, Workspace<Scalar>&, Gradients<Scalar>&);
};

/// The same for whoever also changes the weights.
template <class Scalar>
struct Trainable {
  template <IsModel Network>
  Trainable(Network& network) : model(network), backward(network) {}

  Model<Scalar>& model;
  BackwardPass<Scalar> backward;
};

}  // namespace tinylm
