// Follows a sequence as it grows, and decides what its reader may see yet.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/generate/sequence.hpp"
#include "tinylm/generate/serving/blocklist.hpp"

namespace tinylm {

struct ShownToken {
  StepLogprobs logprobs;
  Index offset;  // of its first character, among those of the choice's text
};

/// What one choice has gained since its last update.
struct Update {
  Index choice = 0;
  std::string text = {};                // whole characters
  std::vector<ShownToken> tokens = {};  // if log-probabilities were asked for
  std::optional<FinishReason> finish_reason = {};
  bool is_blocked = false;                         // it stopped before a phrase of the blocklist
  std::vector<StepLogprobs> prompt_logprobs = {};  // under `score_prompt`, in the choice's first update
};

/// One of the texts that a request asks for.
class Choice {
 public:
  Choice(std::shared_ptr<Sequence> sequence, const Tokenizer& tokenizer, PhraseFilter filter)
      : sequence_(std::move(sequence)), tokenizer_(tokenizer), filter_(std::move(filter)) {}

  const std::shared_ptr<Sequence>& sequence() const { return sequence_; }
  bool is_finished() const { return is_finished_; }
  Index token_count() const { return token_count_; }
  bool has_read_prompt() const { return has_read_prompt_; }

  /// Adds to `update` what the sequence has gained, and returns whether it has moved on at all. Throws if it
  /// has failed.
  bool read_into(Update& update) {
    const Completion& result = sequence_->result();
    if (is_finished_ || (std::ssize(result.ids) == token_count_ && !result.finish_reason)) return false;
    if (token_count_ == 0) update.prompt_logprobs = result.prompt_logprobs;
    has_read_prompt_ = !result.ids.empty() || !result.prompt_logprobs.empty();
    for (; token_count_ < std::ssize(result.ids); ++token_count_) {
      if (!result.logprobs.empty()) hold(result.logprobs[token_count_]);
    }

    const std::string text =
        filter_.push(std::string_view(result.text).substr(bytes_read_), sequence_->is_finished());
    bytes_read_ = result.text.size();
    bytes_shown_ += text.size();
    update.text += text;
    for (; !held_.empty() && held_.front().end <= bytes_shown_; held_.pop_front()) {
      update.tokens.push_back(std::move(held_.front().token));
    }

    update.is_blocked = filter_.is_blocked();
    update.finish_reason = update.is_blocked ? FinishReason::stop : result.finish_reason;
    is_finished_ = update.finish_reason.has_value();
    if (is_finished_) sequence_->cancel();
    return true;
  }

 private:
  struct HeldToken {
    ShownToken token;
    std::size_t end;  // it reaches this many bytes into the text
  };

  /// A token waits until all of its text is shown, or it would give away a stop string or a blocked phrase.
  void hold(const StepLogprobs& step) {
    // Those who score a prompt find its end by counting back over the output, so they get every token.
    const bool is_written = sequence_->is_written(step.chosen.id);
    if (!is_written && !sequence_->options().score_prompt) return;
    const std::string text = characters_.push(is_written ? tokenizer_.token_bytes(step.chosen.id) : "");
    const bool begins_another_character = !Utf8Stream(characters_).finish().empty();
    bytes_spelled_ += text.size();
    held_.push_back({{step, characters_spelled_}, bytes_spelled_ + (begins_another_character ? 1 : 0)});
    characters_spelled_ += count_code_points(text);
  }

  std::shared_ptr<Sequence> sequence_;
  const Tokenizer& tokenizer_;
  PhraseFilter filter_;
  bool is_finished_ = false;
  bool has_read_prompt_ = false;
  Index token_count_ = 0;
  std::size_t bytes_read_ = 0;
  std::size_t bytes_shown_ = 0;

  Utf8Stream characters_;
  std::size_t bytes_spelled_ = 0;
  Index characters_spelled_ = 0;
  std::deque<HeldToken> held_;
};

}  // namespace tinylm
