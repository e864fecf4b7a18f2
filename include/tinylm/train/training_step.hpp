#pragma once

#include <algorithm>

#include "tinylm/model/baseline.hpp"
#include "tinylm/nn/sampled_softmax.hpp"
#include "tinylm/train/accumulator.hpp"
#include "tinylm/train/options.hpp"
#include "tinylm/train/parts/record_sequences.hpp"
#include "tinylm/train/parts/sequence_order.hpp"

namespace tinylm {

/// One step of training: windows → loss and gradients → clipping → update.
template <class Scalar>
class TrainingStep {
 public:
  using Total = GradientAccumulator<Scalar>::Total;

  /// Switches the model to the precision of `options`. The model and the text must outlive this object.
  TrainingStep(Trainable<Scalar> network, const TokenStream& text, const TrainOptions& options)
      : text_(text),
        options_(options),
        context_(network.model.config().checked_context(options.context)),
        record_windows_(RecordSequences(text, context_).starts),
        windows_(text.has_prompts()
                     ? SequenceOrder(std::ssize(record_windows_) + 1, 1, 1, derive_seed(options.seed, 1))
                     : SequenceOrder(text.size(), context_, options.stride, derive_seed(options.seed, 1))),
        workers_(choose_workers(network.model, options)),
        micro_batches_(count_micro_batches(network.model.config())),
        accumulator_(network.backward, workers_),
        optimizer_(in_precision(network.model.parameters(), options.precision), options.adam, options.muon) {
    network.model.check_is_causal("training on the next token");
    if (const Index vocab_size = network.model.config().vocab_size;
        options.shortlist > 0 && options.shortlist < vocab_size)
      sampled_loss_.emplace(count_tokens(text, vocab_size), options.shortlist);
  }

  Index context() const { return context_; }
  Index tokens() const { return options_.batch * context_; }

  /// Calls visit(name, tensor) for all that a step depends on besides the weights and its number.
  void for_each_state(const auto& visit) { optimizer_.for_each_state(visit); }

  /// Each parameter's squared gradient norm in the latest step, before clipping.
  const std::vector<double>& gradient_squares() const { return accumulator_.squared_norms(); }

  /// Steps count from 0. Throws NumericError, with the weights untouched, if anything is not finite.
  Total run(Index step, double rate) {
    accumulator_.add(micro_batches_, [&](Index part, Batch<Scalar>& batch) { fill(batch, step, part); });
    const Total total = accumulator_.finish();
    check_finite(total, step);
    const double scale = total.scale * clipping_factor(total.gradient_norm, options_.clip_norm);
    optimizer_.step(step, accumulator_.gradients(), rate, scale);
    return total;
  }

 private:
  /// One micro-batch of a step's windows.
  void fill(Batch<Scalar>& batch, Index step, Index part) const {
    const Index first = step * options_.batch + options_.batch * part / micro_batches_;
    const Index end = step * options_.batch + options_.batch * (part + 1) / micro_batches_;
    for (Index n = first; n < end; ++n) text_.add_sequence(window_start(n), context_, batch);
    batch.seed = derive_seed(derive_seed(options_.seed, 2), first);
    if (sampled_loss_) batch.loss = &*sampled_loss_;
  }

  void check_finite(const Total& total, Index step) {
    if (is_finite(total.loss.sum) && is_finite(total.gradient_norm)) return;
    accumulator_.gradients().set_zero();
    throw NumericError("the ", is_finite(total.loss.sum) ? "gradient" : "loss",
                       " is NaN or infinite at step ", step + 1, "; a lower learning rate may help");
  }

  static ParameterTable<Scalar>& in_precision(ParameterTable<Scalar>& table,
                                              std::optional<Format> precision) {
    const Format fastest = PackedView<Scalar>::has_kernels ? fastest_training_format() : Format::f32;
    table.convert({.format = precision.value_or(fastest)});
    return table;
  }

  /// With prompts, the order is one of records.
  Index window_start(Index n) const {
    return text_.has_prompts() ? record_windows_[windows_.start(n)] : windows_.start(n);
  }

  /// A worker for each thread, if the extra gradients are small. Refuses a job that memory cannot hold.
  static Index choose_workers(const Model<Scalar>& model, const TrainOptions& options) {
    options.validate();
    const Index weights = model.parameters().count();
    const Index threads = std::min<Index>(thread_count(), options.batch);
    const Index workers = weights <= 16'000'000 && weights * (threads - 1) <= 250'000'000 ? threads : 1;
    const Index copies = workers + 2 + (options.restore_best ? 1 : 0);  // gradients, Adam's means, the best
    check_fits_in_memory(
        "training",
        model.parameters().bytes() + copies * model.parameters().trainable_count() * Index{sizeof(Scalar)});
    return workers;
  }

  /// The batch goes through in parts whose activations fit the cache, so memory does not grow with it.
  /// Threads that share a part get a larger one, unless the model's activations are large already.
  Index count_micro_batches(const Config& config) const {
    const Index rows =
        workers_ == 1 && thread_count() > 1 && config.layers * config.width <= 4096 ? 1024 : 512;
    const Index windows = std::max<Index>(1, rows / context_);
    return std::min(options_.batch, round_up(ceil_div(options_.batch, windows), workers_));
  }

  const TokenStream& text_;
  TrainOptions options_;
  Index context_;
  std::vector<Index> record_windows_;
  SequenceOrder windows_;
  Index workers_;
  Index micro_batches_;
  GradientAccumulator<Scalar> accumulator_;
  Optimizer<Scalar> optimizer_;
  std::optional<SampledSoftmax<Scalar>> sampled_loss_;
};

template <IsModel Network>
TrainingStep(Network&, const TokenStream&, const TrainOptions&) -> TrainingStep<typename Network::Scalar>;

}  // namespace tinylm
