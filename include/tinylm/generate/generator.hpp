// Runs any number of sequences in one batch. They join and leave between steps, and each one's tokens are the
// same as if it ran alone.
#pragma once

#include <algorithm>
#include <limits>
#include <list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/kept_caches.hpp"
#include "tinylm/generate/sequence.hpp"

namespace tinylm {

struct BatchOptions {
  Index max_sequences = 64;  // in one step; later ones wait their turn
  Index prefill_rows = 512;  // prompt tokens in one step, so that a long prompt does not stall the others
  Index kept_sequences = 4;  // finished ones whose caches stay, for prompts that begin the same way
  /// For all caches together. A page that two of them share counts twice.
  Index cache_bytes = std::numeric_limits<Index>::max();
};

/// For one thread at a time. The model must outlive it.
class Generator {
 public:
  explicit Generator(const LanguageModel& model, const BatchOptions& options = {})
      : model_(model), options_(options), kept_(options.kept_sequences) {
    check_count("max_sequences", options.max_sequences, 1);
    check_count("prefill_rows", options.prefill_rows, 1);
    check_count("kept_sequences", options.kept_sequences, 0);
  }

  explicit Generator(LanguageModel&&, const BatchOptions& = {}) = delete;

  std::shared_ptr<Sequence> add(std::vector<TokenId> prompt, const SamplingOptions& sampling = {},
                                GenerateOptions options = {}) {
    return add(make_sequence(std::move(prompt), sampling, std::move(options)));
  }

  std::shared_ptr<Sequence> add(std::string_view prompt, const SamplingOptions& sampling = {},
                                const GenerateOptions& options = {}) {
    return add(encode_prompt(model_, prompt, options.prompt), sampling, options);
  }

  std::shared_ptr<Sequence> add(std::shared_ptr<Sequence> sequence) {
    return waiting_.emplace_back(std::move(sequence));
  }

  /// Checks a request without adding it. Any thread may call this and `context_for`.
  std::shared_ptr<Sequence> make_sequence(std::vector<TokenId> prompt, const SamplingOptions& sampling,
                                          GenerateOptions options) const {
    options.context = context_for(options);
    return std::make_shared<Sequence>(model_, std::move(prompt), sampling, std::move(options));
  }

  /// The context that `options` ask for, or as much of it as `cache_bytes` can hold.
  Index context_for(const GenerateOptions& options) const {
    const Index page_bytes = model_.network.make_cache(options.cache_format).page_bytes();
    if (options_.cache_bytes < page_bytes) {
      throw ConfigError("the cache needs at least ", page_bytes, " bytes, not ", options_.cache_bytes);
    }
    return std::min(model_.network.config().checked_context(options.context),
                    options_.cache_bytes / page_bytes * page_size);
  }

  /// As `Sequence::cancel`, and a sequence that waits gives up its place at once.
  void cancel(const std::shared_ptr<Sequence>& sequence) {
    sequence->attempt([&] { sequence->cancel(); });
    std::erase(waiting_, sequence);
  }

  bool is_idle() const { return running_.empty() && waiting_.empty(); }
  Index running_count() const { return std::ssize(running_); }
  Index waiting_count() const { return std::ssize(waiting_); }

  /// What counts against the limit of that name.
  Index cache_bytes() const {
    Index bytes = kept_.bytes();
    for (const auto& sequence : running_) bytes += sequence->cache_.bytes();
    return bytes;
  }

  /// One pass through the model: a token for each sequence that has read its prompt, and more of the prompt
  /// for the others. A sequence that fails ends alone, and its `result` throws the error.
  void step() {
    update_running();
    fill_batch();
    kept_.evict(cache_bytes() -
                options_.cache_bytes);  // only now that new sequences have taken their prefixes
    if (members_.empty()) return;
    View<float> logits = run_batch();
    for (Index i = 0; i < std::ssize(members_); ++i) {
      if (!members_[i]->unread().empty() || members_[i]->is_finished()) continue;
      members_[i]->attempt([&] { members_[i]->extend(std::span(logits.row(i).data(), logits.cols())); });
    }
    update_running();
  }

  void run() {
    while (!is_idle()) step();
  }

  /// Adds a sequence and runs until it is finished.
  Completion generate(std::string_view prompt, const SamplingOptions& sampling = {},
                      const GenerateOptions& options = {}) {
    const std::shared_ptr<Sequence> sequence = add(prompt, sampling, options);
    while (!sequence->is_finished()) step();
    return sequence->result();
  }

 private:
  static constexpr Index page_size = KvCache<float>::page_size;

  /// To read its whole window.
  static Index bytes_needed(const Sequence& sequence) {
    const Index pages = ceil_div(std::ssize(sequence.window()), page_size);
    return std::max(sequence.cache_.bytes(), pages * sequence.cache_.page_bytes());
  }

  /// Places and memory go to the sequences in the order that they came, and what is left to the kept caches.
  void update_running() {
    std::erase_if(running_, [&](const std::shared_ptr<Sequence>& sequence) {
      if (sequence->is_finished()) kept_.keep(sequence->window(), sequence->retire());
      return sequence->is_finished();
    });
    Index free_bytes = options_.cache_bytes;
    for (const auto& sequence : running_) free_bytes -= bytes_needed(*sequence);
    while (free_bytes < 0 && running_.size() > 1) free_bytes += pause_newest();
    for (; !waiting_.empty() && std::ssize(running_) < options_.max_sequences; waiting_.pop_front()) {
      if (waiting_.front()->is_finished()) continue;
      if (bytes_needed(*waiting_.front()) > free_bytes && !running_.empty()) break;
      free_bytes -= bytes_needed(*waiting_.front());
      running_.push_back(std::move(waiting_.front()));
    }
  }

  /// Takes away its cache, which it will compute again with the same result. Returns the bytes freed.
  Index pause_newest() {
    Sequence& sequence = *waiting_.emplace_front(std::move(running_.back()));
    running_.pop_back();
    const Index bytes = bytes_needed(sequence);
    sequence.cache_ = KvCache<float>(sequence.cache_.layout());
    return bytes;
  }

  void fill_batch() {
    batch_.clear();
    members_.clear();
    Index budget = options_.prefill_rows;
    for (const std::shared_ptr<Sequence>& sequence : running_) {
      if (sequence->cache_.size() == 0 && sequence->options_.use_cache) {
        if (budget == 0 || !reuse_prefix(*sequence)) continue;
      }
      const Index unread = std::ssize(sequence->unread());
      const Index rows = unread == 1 ? 1 : std::min(unread, share_of(budget, *sequence));
      if (rows == 0) continue;
      sequence->attempt([&] { sequence->cache_.reserve(sequence->cache_.size() + rows); });
      if (sequence->is_finished()) continue;
      if (unread > 1) budget -= rows;
      batch_.add(sequence->unread().first(rows), &sequence->cache_);
      members_.push_back(sequence.get());
    }
  }

  /// A long prompt leaves half of the rows to a shorter one, which would otherwise wait for all of it.
  Index share_of(Index budget, const Sequence& reader) const {
    const auto is_shorter = [&](const std::shared_ptr<Sequence>& other) {
      return other->result_.ids.empty() && 2 * other->unread().size() < reader.unread().size();
    };
    const bool is_long = std::ssize(reader.unread()) > 2 * options_.prefill_rows;
    return is_long && std::ranges::any_of(running_, is_shorter) ? ceil_div(budget, 2) : budget;
  }

  /// Starts a sequence from the longest prefix that any cache holds, short of its last token, whose logits it
  /// needs. Returns false if it should wait, because a sequence in this batch is about to compute much more.
  bool reuse_prefix(Sequence& sequence) {
    const auto wanted = sequence.window().first(sequence.window().size() - 1);
    const auto shared_length = [&](std::span<const TokenId> tokens, const KvCache<float>& cache) -> Index {
      if (cache.layout() != sequence.cache_.layout()) return 0;
      return std::mismatch(wanted.begin(), wanted.end(), tokens.begin(), tokens.end()).first - wanted.begin();
    };
    const KvCache<float>* best = nullptr;
    Index longest = 0;
    const auto consider = [&](std::span<const TokenId> tokens, const KvCache<float>& cache) {
      const Index length = std::min(shared_length(tokens, cache), cache.size());
      if (length <= longest) return;
      best = &cache;
      longest = length;
    };
    for (const KeptCaches::Entry& kept : kept_.entries()) consider(kept.tokens, kept.cache);
    for (const auto& other : running_) consider(other->window(), other->cache_);

    constexpr Index worth_a_wait = 4;
    for (const Sequence* member : members_) {
      const Index coming = member->options_.use_cache ? shared_length(member->window(), member->cache_) : 0;
      if (coming >= longest + worth_a_wait) return false;
    }
    if (best != nullptr) sequence.cache_ = best->prefix(longest);
    if (sequence.result_.ids.empty()) sequence.result_.reused_tokens = longest;
    return true;
  }

  /// After a failure the step's tokens come back out of the caches, so that a later step can try again.
  View<float> run_batch() {
    try {
      return model_.network.last_logits(batch_, workspace_);
    } catch (...) {
      for (const Segment<float>& segment : batch_.segments) segment.cache->truncate(segment.start);
      throw;
    }
  }

  const LanguageModel& model_;
  BatchOptions options_;
  std::list<std::shared_ptr<Sequence>> waiting_;
  std::vector<std::shared_ptr<Sequence>> running_;
  KeptCaches kept_;
  std::vector<Sequence*> members_;  // of `batch_`, in its order
  Batch<float> batch_;
  Workspace<float> workspace_;
};

/// Continues one prompt. Keep a Generator instead to reuse what earlier calls have computed.
inline Completion generate(const LanguageModel& model, std::string_view prompt,
                           const SamplingOptions& sampling = {}, const GenerateOptions& options = {}) {
  return Generator(model).generate(prompt, sampling, options);
}

}  // namespace tinylm
