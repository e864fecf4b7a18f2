#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "tinylm/model/model.hpp"

namespace tinylm {

/// Sums the gradients of any number of batches, with the memory of one.
///
/// With several workers, each thread takes whole batches and has gradients of its own, so the threads meet
/// once a step. With one, they share every operation instead, which takes less memory and suits large models.
template <class Scalar>
class GradientAccumulator {
 public:
  explicit GradientAccumulator(BackwardPass<Scalar> backward, Index workers = 1)
      : backward_(backward),
        blocks_(backward.model().parameters().row_blocks()),
        squares_(blocks_.size()),
        squared_norms_(backward.model().parameters().size()) {
    check_count("workers", workers, 1);
    for (Index i = 0; i < workers; ++i)
      workers_.push_back({Gradients<Scalar>(backward.model().parameters())});
  }

  void add(const Batch<Scalar>& batch) { add(batch, workers_[0]); }

  /// Adds `count` batches. fill(i, batch) writes the i-th into an empty batch, on any thread.
  template <class Fill>
  void add(Index count, const Fill& fill) {
    const Timed timed("waiting for threads");
    parallel_for(std::ssize(workers_), [&](Index w) {
      for (Index i = w; i < count; i += std::ssize(workers_)) {
        workers_[w].batch.clear();
        fill(i, workers_[w].batch);
        add(workers_[w].batch, workers_[w]);
      }
    });
  }

  struct Total {
    Loss loss;
    double scale;          // turns `gradients()` into the gradient of the mean loss
    double gradient_norm;  // of that gradient, over all parameters that train
  };

  /// Gathers what was added since the last call into `gradients()`.
  Total finish() {
    const Timed timed("gathering gradients");
    parallel_for(std::ssize(blocks_), [&](Index i) {
      const RowBlock& block = blocks_[i];
      auto sum = block.of(gradients()[block.id]);
      for (Index w = 1; w < std::ssize(workers_); ++w) {
        auto part = block.of(workers_[w].gradients[block.id]);
        sum += part;
        part.setZero();
      }
      squares_[i] = sum.square().sum();
    });
    Loss loss;
    for (Worker& worker : workers_) loss += std::exchange(worker.loss, {});
    const double scale = 1 / static_cast<double>(std::max<Index>(loss.targets, 1));
    std::ranges::fill(squared_norms_, 0);
    for (Index i = 0; i < std::ssize(blocks_); ++i)
      squared_norms_[blocks_[i].id] += scale * scale * squares_[i];
    return {loss, scale, std::sqrt(std::accumulate(squared_norms_.begin(), squared_norms_.end(), 0.0))};
  }

  /// Each parameter's part in the square of the latest `gradient_norm`.
  const std::vector<double>& squared_norms() const { return squared_norms_; }

  /// Of the summed loss. An optimizer's step leaves them zero for the next round.
  Gradients<Scalar>& gradients() { return workers_[0].gradients; }

 private:
  struct alignas(64) Worker {
    Gradients<Scalar> gradients;
    Workspace<Scalar> workspace = {};
    Batch<Scalar> batch = {};
    Loss loss = {};
  };

  void add(const Batch<Scalar>& batch, Worker& worker) {
    const Timed timed("embeddings, residuals, dropout");
    worker.loss += backward_(batch, worker.workspace, worker.gradients);
  }

  BackwardPass<Scalar> backward_;
  std::vector<RowBlock> blocks_;
  std::vector<double> squares_;  // by block
  std::vector<double> squared_norms_;
  std::vector<Worker> workers_;
};

template <IsModel Network>
GradientAccumulator(const Network&, Index = 1) -> GradientAccumulator<typename Network::Scalar>;

}  // namespace tinylm
