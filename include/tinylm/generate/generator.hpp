// Runs any number of sequences in one batch. They join and leave between steps, and each one's tokens are the
// same as if it ran alone.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <limits>
#include <list>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/engine/prefix_cache.hpp"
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
  explicit Generator(LanguageModelView model, const BatchOptions& options = {})
      : model_(model),
        options_(options),
        allowed_bytes_(options.cache_bytes),
        prefix_cache_(options.kept_sequences) {
    model.network.check_is_causal("generating");
    check_count("max_sequences", options.max_sequences, 1);
    check_count("prefill_rows", options.prefill_rows, 1);
    check_count("kept_sequences", options.kept_sequences, 0);
  }

  template <class Network>
  explicit Generator(LanguageModelOf<Network>&&, const BatchOptions& = {}) = delete;

  std::shared_ptr<Sequence> add(std::vector<TokenId> prompt, const SamplingOptions& sampling = {},
                                GenerateOptions options = {}) {
    return add(make_sequence(std::move(prompt), sampling, std::move(options)));
  }

  std::shared_ptr<Sequence> add(std::string_view prompt, const SamplingOptions& sampling = {},
                                const GenerateOptions& options = {}) {
    return add(encode_prompt(model_, prompt, options.prompt, options.conditions), sampling, options);
  }

  std::shared_ptr<Sequence> add(std::shared_ptr<Sequence> sequence) {
    return waiting_.emplace_back(std::move(sequence));
  }

  /// Checks a request without adding it. Any thread may call this and `context_for`.
  template <class = CompiledIfUsed>
  std::shared_ptr<Sequence> make_sequence(std::vector<TokenId> prompt, const SamplingOptions& sampling,
                                          GenerateOptions options) const {
    options.context = context_for(options);
    return std::make_shared<Sequence>(model_, std::move(prompt), sampling, std::move(options));
  }

  /// The context that `options` ask for, or as much of it as `cache_bytes` can hold.
  Index context_for(const GenerateOptions& options) const {
    const KvCache<float> empty = model_.network.make_cache(options.cache_format);
    if (options_.cache_bytes < empty.page_bytes()) {
      throw ConfigError("the cache needs at least ", empty.page_bytes(), " bytes, not ",
                        options_.cache_bytes);
    }
    const Index wanted = model_.network.config().checked_context(options.context);
    Index context = 0;  // found by bisection
    for (auto step = static_cast<Index>(std::bit_floor<std::size_t>(wanted)); step > 0; step /= 2) {
      const Index more = context + step;
      if (more <= wanted && empty.bytes_to_hold(more, options_.prefill_rows) <= options_.cache_bytes)
        context = more;
    }
    return context;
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
    Index bytes = prefix_cache_.bytes();
    for (const auto& sequence : running_) bytes += sequence->cache_.bytes();
    return bytes;
  }

  /// One pass through the model: a token for each sequence that has read its prompt, and more of the prompt
  /// for the others. A sequence that fails ends alone, and its `result` throws the error.
  template <class = CompiledIfUsed>
  void step() {
    try {
      update_running();
      fill_batch();
      // Only now that new sequences have taken their prefixes, and before the pass takes new pages.
      prefix_cache_.evict(cache_bytes() + bytes_of_new_pages() - allowed_bytes_);
      if (!members_.empty()) hand_out(run_batch());
      update_running();
    } catch (...) {
      // Requests are checked when they are made, so what is lacking here is memory. The next step tries
      // again.
      if (give_way()) return;
      if (running_.empty()) throw;
      running_.front()->attempt([] { throw; });
    }
  }

  /// For when memory runs out: halves what the caches may take. Kept ones go at once, and the newest
  /// sequences pause. Each finished sequence then wins a page back. Returns false if there is nothing to
  /// give.
  bool give_way() {
    if (prefix_cache_.entries().empty() && running_.size() <= 1) return false;
    allowed_bytes_ = std::min(allowed_bytes_, cache_bytes()) / 2;
    prefix_cache_.evict(cache_bytes() - allowed_bytes_);
    return true;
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
  /// Scoring a prompt takes logits for every row of a step, so such a step reads no more than these.
  static constexpr Index most_scored_rows = 64;

  /// To read its whole window.
  Index bytes_needed(const Sequence& sequence) const {
    const Index rows = std::clamp<Index>(std::ssize(sequence.unread()), 1, options_.prefill_rows);
    return sequence.cache_.bytes_to_hold(std::ssize(sequence.in_context()), rows);
  }

  /// Places and memory go to the sequences in the order that they came, and what is left to the kept caches.
  void update_running() {
    for (const auto& sequence : running_) {
      if (!sequence->is_finished()) continue;
      prefix_cache_.keep(sequence->prefix());
      sequence->retire();
      allowed_bytes_ += std::min(sequence->cache_.page_bytes(), options_.cache_bytes - allowed_bytes_);
    }
    std::erase_if(running_, [](const auto& sequence) { return sequence->is_finished(); });
    Index free_bytes = allowed_bytes_;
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
    sequence.cache_.clear();
    return bytes;
  }

  void fill_batch() {
    batch_.clear();
    members_.clear();
    wants_all_rows_ =
        std::ranges::any_of(running_, [](const auto& sequence) { return sequence->is_scoring(); });
    Index budget =
        wants_all_rows_ ? std::min(options_.prefill_rows, most_scored_rows) : options_.prefill_rows;
    for (const std::shared_ptr<Sequence>& sequence : running_) {
      if (sequence->cache_.size() == 0 && sequence->options_.use_cache) {
        if (budget == 0 || !reuse_prefix(*sequence)) continue;
      }
      const Index unread = std::ssize(sequence->unread());
      const Index rows = unread == 1 ? 1 : std::min(unread, share_of(budget, *sequence));
      if (rows == 0) continue;
      if (unread > 1) budget -= rows;
      batch_.add(sequence->unread().first(rows), &sequence->cache_);
      members_.push_back(sequence.get());
    }
  }

  Index bytes_of_new_pages() const {
    Index bytes = 0;
    for (const Segment<float>& segment : batch_.segments) {
      const KvCache<float>& cache = *segment.cache;
      bytes += cache.bytes_to_hold(segment.start + segment.rows, segment.rows) - cache.bytes();
    }
    return bytes;
  }

  /// A long prompt leaves half of the rows to a shorter one, which would otherwise wait for all of it.
  Index share_of(Index budget, const Sequence& reader) const {
    const auto is_shorter = [&](const std::shared_ptr<Sequence>& other) {
      return other->result_.ids.empty() && 2 * other->unread().size() < reader.unread().size();
    };
    const bool is_long = std::ssize(reader.unread()) > 2 * options_.prefill_rows;
    return is_long && std::ranges::any_of(running_, is_shorter) ? ceil_div(budget, 2) : budget;
  }

  /// Starts a sequence from the longest prefix that it may take from any cache. Returns false if it should
  /// wait, because a sequence in this batch is about to compute much more.
  bool reuse_prefix(Sequence& sequence) {
    const Prefix wanted = sequence.wanted_prefix();
    std::optional<Prefix> best;
    Index longest = 0;
    const auto consider = [&](const Prefix& source) {
      const Index length = source.ready_for(wanted);
      if (length <= longest) return;
      best.emplace(source);
      longest = length;
    };
    for (const PrefixCache::Entry& kept : prefix_cache_.entries()) consider(kept.prefix());
    for (const auto& other : running_) consider(other->prefix());

    constexpr Index worth_a_wait = 4;
    for (const Sequence* member : members_) {
      // One that is past its prompt scores no more, so a taker that needs scores would wait in vain.
      const bool will_give = member->options_.use_cache && (!wanted.alternatives || member->is_scoring());
      if (will_give && member->prefix().promised_to(wanted) >= longest + worth_a_wait) return false;
    }
    if (best) sequence.start_from(*best, longest);
    return true;
  }

  /// After a failure the step's tokens come back out of the caches, so that a later step can try again.
  View<float> run_batch() {
    try {
      batch_.segments.open_caches();
      return wants_all_rows_ ? model_.network.logits(batch_, workspace_)
                             : model_.network.last_logits(batch_, workspace_);
    } catch (...) {
      for (const Segment<float>& segment : batch_.segments) segment.cache->truncate(segment.start);
      throw;
    }
  }

  /// Gives each member of the batch its rows.
  void hand_out(View<float> logits) {
    for (Index i = 0; i < std::ssize(members_); ++i) {
      if (members_[i]->is_finished()) continue;
      const Segment<float>& segment = batch_.segments[i];
      members_[i]->attempt([&] {
        try {
          members_[i]->read(wants_all_rows_ ? logits.middleRows(segment.first_row, segment.rows)
                                            : logits.middleRows(i, 1));
        } catch (const std::bad_alloc&) {
          give_way();  // too late for this sequence, but not for the next
          throw;
        }
      });
    }
  }

  LanguageModelView model_;
  BatchOptions options_;
  Index allowed_bytes_;  // for caches: less than the option says, after memory has run out
  std::list<std::shared_ptr<Sequence>> waiting_;
  std::vector<std::shared_ptr<Sequence>> running_;
  PrefixCache prefix_cache_;
  std::vector<Sequence*> members_;  // of `batch_`, in its order
  bool wants_all_rows_ = false;     // of logits, and not only each member's last
  Batch<float> batch_;
  Workspace<float> workspace_;
};

/// Continues one prompt. Keep a Generator instead to reuse what earlier calls have computed.
template <class = CompiledIfUsed>
Completion generate(LanguageModelView model, std::string_view prompt, const SamplingOptions& sampling = {},
                    const GenerateOptions& options = {}) {
  return Generator(model).generate(prompt, sampling, options);
}

}  // namespace tinylm
