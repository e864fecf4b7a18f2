// The decoder: embed, run the blocks, normalize, score. The same code trains, prefills and decodes.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/model/decoder_parts.hpp"
#include "tinylm/model/model.hpp"
#include "tinylm/nn/block.hpp"
#include "tinylm/nn/initialize.hpp"

namespace tinylm {

/// A decoder-only transformer, as GPT-2 and Llama are; without `causal`, an encoder. Any of its three kinds
/// of part can be a class of your own with the same members, and a `name` under which saved models know it.
template <class Scalar, template <class> class BlockPart = Block,
          template <class> class EmbeddingPart = TokenEmbedding,
          template <class> class HeadPart = LanguageHead>
class Transformer : public Model<Scalar> {
 public:
  using Model<Scalar>::config, Model<Scalar>::parameters;

  /// A trainable model with random weights.
  Transformer(const ModelOptions& options, const InitOptions& init) : Transformer(options, Storage{}) {
    initialize(parameters(), init);
  }

  /// A model whose weights are still to be filled in through `parameters()`.
  Transformer(const ModelOptions& options, Storage storage)
      : Model<Scalar>(options.with_parts(names_of_parts()), storage),
        embedding_(parameters(), config()),
        dropout_(config().dropout),
        blocks_(make_blocks()),
        final_norm_(parameters(), "final_norm", config().width, config().norm, config().norm_epsilon),
        head_(parameters(), config(), embedding_.weight()),
        positions_(parameters(), config()) {}

  const HeadPart<Scalar>& head() const { return head_; }

  /// A copy with its weights in another storage, which decides for all of them whether they train.
  Transformer converted(Storage storage) const {
    parameters().check_has_no_late_additions("a copy");
    Transformer copy(config(), storage);
    copy.parameters().allocate();
    for (Index id = 0; id < copy.parameters().size(); ++id)
      copy.parameters()[id].fill(rows_of(parameters()[id]));
    return copy;
  }

  /// [rows, width]: each token's final features, transformers' last_hidden_state. They live in the workspace.
  View<Scalar> hidden_states(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    return run_blocks(batch, workspace, Pass::all_rows);
  }

  View<Scalar> logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const override;
  View<Scalar> last_logits(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const override;
  Loss loss(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const override;

  /// As `hidden_states`, but with the batch's dropout, and it keeps what `backward` needs.
  View<Scalar> forward(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
    return run_blocks(batch, workspace, Pass::training, batch.seed);
  }

  /// From the gradient `dx` [rows, width] of the latest `forward`'s result, which it uses up, to those of the
  /// weights: each step of that pass in reverse.
  void backward(const Batch<Scalar>& batch, Workspace<Scalar>& workspace, View<Scalar> dx,
                Gradients<Scalar>& gradients) const {
    Activations& saved = workspace.template activations<Activations>();
    if (std::exchange(saved.forward_pass, std::nullopt) != std::pair(this, batch.digest()))
      throw InputError(
          "each backward pass needs a call of `forward` just before it, with the same batch and workspace");
    final_norm_.backward(saved.final_norm, dx, dx, gradients);
    for (Index layer = config().layers - 1; layer >= 0; --layer)
      blocks_[layer].backward(dx, batch.segments, saved.blocks[layer], gradients, batch.seed);
    dropout_.backward(dx, batch.seed);
    positions_.backward(batch.segments, dx, gradients);
    embedding_.backward(batch, dx, gradients);
  }

  /// Adds the gradient of loss.sum to `gradients`.
  Loss loss_and_backward(const Batch<Scalar>& batch, Workspace<Scalar>& workspace,
                         Gradients<Scalar>& gradients) const {
    View<Scalar> x = forward(batch, workspace), dx = x;
    const Loss loss = head_.loss_and_backward(batch, x, dx, gradients);
    backward(batch, workspace, dx, gradients);
    return loss;
  }

  /// Runs one sequence, and calls visit(layer, head, weights [tokens, tokens]) for each head in order.
  template <class Visit>
  void visit_attention(std::span<const TokenId> tokens, Visit visit) const {
    Workspace<Scalar> workspace;
    forward(Batch<Scalar>().add(tokens), workspace);
    auto& saved = workspace.template activations<Activations>().blocks;
    for (Index layer = 0; layer < config().layers; ++layer) {
      for (Index head = 0; head < config().block_options(layer).attention.heads; ++head)
        visit(layer, head, blocks_[layer].attention().weights(saved[layer].attention, head));
    }
  }

 private:
  enum class Pass { training, all_rows, last_rows };

  struct Activations {
    /// Training keeps one entry for each block. In inference all blocks take turns with the first.
    std::vector<typename BlockPart<Scalar>::Activations> blocks{1};
    Norm<Scalar>::Activations final_norm;
    std::optional<std::pair<const Transformer*, std::uint64_t>> forward_pass;  // whose, and of which batch
  };

  View<Scalar> run_blocks(const Batch<Scalar>& batch, Workspace<Scalar>& workspace, Pass pass,
                          const DropoutSeed& seed = {}) const {
    if (batch.tokens.empty()) throw InputError("the batch has no tokens");
    Activations& saved = workspace.template activations<Activations>();
    saved.forward_pass.reset();
    if (pass == Pass::training) saved.forward_pass.emplace(this, batch.digest());
    if (pass == Pass::training) saved.blocks.resize(config().layers);
    Tensor<Scalar>& x = workspace.hidden;
    x.resize(std::ssize(batch.tokens), config().width);

    embedding_.forward(batch, x);
    positions_.add_to(batch.segments, x);
    dropout_.forward(x, seed);
    batch.segments.open_caches();
    for (Index layer = 0; layer < config().layers; ++layer) {
      auto& block_saved = saved.blocks[pass == Pass::training ? layer : 0];
      if (pass == Pass::last_rows && layer == config().layers - 1) {
        finish_last_rows(blocks_[layer], x, batch.segments, block_saved);
      } else {
        blocks_[layer].forward(x, batch.segments, block_saved, seed);
      }
    }
    final_norm_.forward(x, saved.final_norm, x);
    return x;
  }

  /// After the last attention no token reads another, so rows that nobody asked for can stop.
  static void finish_last_rows(const BlockPart<Scalar>& block, Tensor<Scalar>& x,
                               const Segments<Scalar>& segments, auto& saved) {
    if constexpr (std::same_as<BlockPart<Scalar>, Block<Scalar>>) {
      block.add_attention(x, segments, saved);
      block.add_feed_forward(keep_last_rows<Scalar>(segments, x), saved);
    } else {
      block.forward(x, segments, saved, {});
      keep_last_rows<Scalar>(segments, x);
    }
    x.resize(segments.size(), x.cols());
  }

  View<Scalar> apply_head(ConstView<Scalar> x, Workspace<Scalar>& workspace) const {
    workspace.logits.resize(x.rows(), config().vocab_size);
    head_.forward(x, workspace.logits);
    return workspace.logits;
  }

  std::vector<BlockPart<Scalar>> make_blocks() {
    std::vector<BlockPart<Scalar>> blocks;
    blocks.reserve(config().layers);
    for (Index layer = 0; layer < config().layers; ++layer)
      blocks.emplace_back(parameters(), message("blocks.", layer), config().block_options(layer));
    return blocks;
  }

  static std::string names_of_parts() {
    std::string names;
    const auto add = [&](const char* name) { names += message(names.empty() ? "" : ", ", name); };
    if constexpr (!std::same_as<BlockPart<Scalar>, Block<Scalar>>) add(BlockPart<Scalar>::name);
    if constexpr (!std::same_as<EmbeddingPart<Scalar>, TokenEmbedding<Scalar>>)
      add(EmbeddingPart<Scalar>::name);
    if constexpr (!std::same_as<HeadPart<Scalar>, LanguageHead<Scalar>>) add(HeadPart<Scalar>::name);
    return names;
  }

  EmbeddingPart<Scalar> embedding_;
  Dropout<Scalar> dropout_;
  std::vector<BlockPart<Scalar>> blocks_;
  Norm<Scalar> final_norm_;
  HeadPart<Scalar> head_;
  AbsolutePositions<Scalar> positions_;
};

// Not inline, or a file that merely destroys a Transformer would compile these, even with tinylm::compiled.

template <class Scalar, template <class> class B, template <class> class E, template <class> class H>
View<Scalar> Transformer<Scalar, B, E, H>::logits(const Batch<Scalar>& batch,
                                                  Workspace<Scalar>& workspace) const {
  return apply_head(hidden_states(batch, workspace), workspace);
}

template <class Scalar, template <class> class B, template <class> class E, template <class> class H>
View<Scalar> Transformer<Scalar, B, E, H>::last_logits(const Batch<Scalar>& batch,
                                                       Workspace<Scalar>& workspace) const {
  return apply_head(run_blocks(batch, workspace, Pass::last_rows), workspace);
}

template <class Scalar, template <class> class B, template <class> class E, template <class> class H>
Loss Transformer<Scalar, B, E, H>::loss(const Batch<Scalar>& batch, Workspace<Scalar>& workspace) const {
  return head_.loss(batch, hidden_states(batch, workspace));
}

}  // namespace tinylm
