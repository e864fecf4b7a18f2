// The model: embed, run the blocks, normalize, score. The same code trains, prefills and decodes.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tinylm/model/batch.hpp"
#include "tinylm/model/config.hpp"
#include "tinylm/nn/block.hpp"
#include "tinylm/nn/embedding.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/nn/loss.hpp"

namespace tinylm {

/// The memory of a pass. Each thread that uses a model brings its own, and reuses it to allocate nothing.
template <class Scalar>
struct Workspace {
  Tensor<Scalar> x;  // [rows, width], the residual stream
  /// Training keeps one entry for each block. In inference all blocks take turns with the first.
  std::vector<typename Block<Scalar>::Activations> blocks{1};
  typename Norm<Scalar>::Activations final_norm;
  Tensor<Scalar> logits;
  typename ShortlistHead<Scalar>::List shortlist;
};

template <class Scalar>
class Transformer {
 public:
  /// A trainable model with random weights.
  Transformer(const ModelOptions& options, const InitOptions& init) : Transformer(options, Storage{}) {
    initialize(parameters_, init);
  }

  /// A model whose weights are still to be filled in through `parameters()`.
  Transformer(const ModelOptions& options, Storage storage)
      : config_(options),
        parameters_(storage),
        embedding_(parameters_, "embedding", config_.vocab_size, config_.width,
                   config_.tied_head ? Role::head : Role::embedding),
        embedding_dropout_(config_.dropout),
        blocks_(make_blocks()),
        final_norm_(parameters_, "final_norm", config_.width, config_.norm, config_.norm_epsilon),
        head_(config_.tied_head
                  ? embedding_.weight()
                  : parameters_.add("head.weight", Role::head, embedding_.weight().shape, config_.width)) {
    if (config_.positions == PositionKind::sinusoidal) sinusoidal_positions_.emplace(config_.width);
    if (config_.positions == PositionKind::learned) {
      learned_positions_.emplace(parameters_, "positions", config_.context, config_.width, Role::positions);
    }
  }

  const Config& config() const { return config_; }
  ParameterTable<Scalar>& parameters() { return parameters_; }
  const ParameterTable<Scalar>& parameters() const { return parameters_; }

  /// A copy with its weights in another storage.
  Transformer converted(Storage storage) const {
    Transformer copy(config_, storage);
    copy.parameters_.allocate();
    for (Index id = 0; id < parameters_.size(); ++id) {
      copy.parameters_[id].fill([&](Index first_row, Tensor<Scalar>& rows) {
        for (Index row = 0; row < rows.rows(); ++row)
          parameters_[id].read_row(first_row + row, &rows(row, 0));
      });
    }
    return copy;
  }

  /// An empty cache for one sequence.
  KvCache<Scalar> make_cache(std::optional<Format> format = {}) const {
    return KvCache<Scalar>(blocks_[0].attention().cache_layout(config_.layers, format));
  }

  /// [rows, vocabulary]: for each token, the scores of the one after it. They live in the workspace.
  View<Scalar> logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    run_blocks(batch, workspace, Pass::all_rows);
    return apply_head(workspace);
  }

  /// [sequences, vocabulary]: the same for only the last token of each sequence, which is all that sampling
  /// needs.
  View<Scalar> last_logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    run_blocks(batch, workspace, Pass::last_rows);
    return apply_head(workspace);
  }

  Loss loss(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    run_blocks(batch, workspace, Pass::all_rows);
    return head_.loss(workspace.x, batch.targets);
  }

  /// Adds the gradient of loss.sum to `gradients`: the forward pass, then each step of it in reverse.
  Loss loss_and_backward(const Batch<Scalar>& batch, Workspace<Scalar>& workspace,
                         Gradients<Scalar>& gradients) const {
    run_blocks(batch, workspace, Pass::training, batch.seed);
    Tensor<Scalar>& dx = workspace.x;
    const Loss loss = batch.shortlist == nullptr || !batch.seed
                          ? head_.loss_and_backward(workspace.x, batch.targets, dx, gradients)
                          : ShortlistHead<Scalar>(head_.weight())
                                .loss_and_backward(workspace.x, batch.targets, *batch.shortlist, *batch.seed,
                                                   workspace.shortlist, dx, gradients);
    final_norm_.backward(workspace.final_norm, dx, dx, gradients);
    for (Index layer = config_.layers - 1; layer >= 0; --layer) {
      blocks_[layer].backward(dx, batch.segments, workspace.blocks[layer], gradients, batch.seed);
    }
    embedding_dropout_.backward(dx, batch.seed);
    if (learned_positions_) learned_positions_->backward(batch.segments.positions(), dx, gradients);
    embedding_.backward(batch.tokens, dx, gradients);
    return loss;
  }

  /// Runs one sequence, and calls visit(layer, head, weights [tokens, tokens]) for each head in order.
  template <class Visit>
  void visit_attention(std::span<const TokenId> tokens, Visit visit) const {
    Workspace<Scalar> workspace;
    run_blocks(Batch<Scalar>().add(tokens), workspace, Pass::inspection);
    for (Index layer = 0; layer < config_.layers; ++layer) {
      for (Index head = 0; head < config_.heads; ++head) {
        visit(layer, head, blocks_[layer].attention().weights(workspace.blocks[layer].attention, head));
      }
    }
  }

 private:
  enum class Pass { training, inspection, all_rows, last_rows };

  /// Leaves each token's final features in `workspace.x`.
  void run_blocks(const Batch<Scalar>& batch, Workspace<Scalar>& workspace, Pass pass,
                  const DropoutSeed& seed = {}) const {
    Tensor<Scalar>& x = workspace.x;
    embed(batch, x);
    embedding_dropout_.forward(x, seed);
    const bool keeps_activations = pass == Pass::training || pass == Pass::inspection;
    if (keeps_activations) workspace.blocks.resize(config_.layers);
    for (Index layer = 0; layer < config_.layers; ++layer) {
      auto& saved = workspace.blocks[keeps_activations ? layer : 0];
      blocks_[layer].add_attention(x, batch.segments, saved, seed);
      // After the last attention no token reads another, so rows that nobody asked for can stop.
      if (pass == Pass::last_rows && layer == config_.layers - 1) keep_last_rows(batch.segments, x);
      blocks_[layer].add_feed_forward(x, saved, seed);
    }
    final_norm_.forward(x, workspace.final_norm, x);
  }

  void embed(const Batch<Scalar>& batch, Tensor<Scalar>& x) const {
    if (batch.tokens.empty()) throw InputError("the batch has no tokens");
    x.resize(std::ssize(batch.tokens), config_.width);
    embedding_.forward(batch.tokens, x);
    if (sinusoidal_positions_) sinusoidal_positions_->add_to(batch.segments.positions(), x);
    if (learned_positions_) {
      auto positions = Tensor<Scalar>::scratch(x.rows(), x.cols());
      learned_positions_->forward(batch.segments.positions(), positions);
      add_to<Scalar>(x, positions);
    }
  }

  static void keep_last_rows(const Segments<Scalar>& segments, Tensor<Scalar>& x) {
    for (Index i = 0; i < segments.size(); ++i) {
      row_of(x, i) = row_of(x, segments[i].first_row + segments[i].rows - 1);
    }
    x.resize(segments.size(), x.cols());
  }

  View<Scalar> apply_head(Workspace<Scalar>& workspace) const {
    workspace.logits.resize(workspace.x.rows(), config_.vocab_size);
    head_.forward(workspace.x, workspace.logits);
    return workspace.logits;
  }

  std::vector<Block<Scalar>> make_blocks() {
    std::vector<Block<Scalar>> blocks;
    for (Index layer = 0; layer < config_.layers; ++layer) {
      blocks.emplace_back(parameters_, message("blocks.", layer), config_.block_options(layer));
    }
    return blocks;
  }

  Config config_;
  ParameterTable<Scalar> parameters_;
  Embedding<Scalar> embedding_;
  std::optional<SinusoidalPositions<Scalar>> sinusoidal_positions_;
  std::optional<Embedding<Scalar>> learned_positions_;
  Dropout<Scalar> embedding_dropout_;
  std::vector<Block<Scalar>> blocks_;
  Norm<Scalar> final_norm_;
  OutputHead<Scalar> head_;
};

}  // namespace tinylm
