// Draws a poem towards its title, by the characters that go with it. None is forced in.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/generate/constraint.hpp"
#include "tinylm/model/language_model.hpp"

namespace tinylm::detail {

/// Another constraint, with the logits of those characters raised.
class TitleLeaning : public Constraint {
 public:
  TitleLeaning(LanguageModelView model, std::shared_ptr<const Constraint> form, std::string_view title)
      : form_(std::move(form)),
        title_(to_code_points(model.text.cleaning.rewrite(title))),
        affinities_(tinylm::affinities(model.text.topics, title_)) {
    constexpr float strength = 0.7F;  // the model has learned some of it too
    for (const auto& [character, nats] : affinities_) {
      const std::vector<TokenId> ids = model.tokenizer->encode(to_utf8(character), {.allow_unknown = true});
      if (ids.size() == 1) biases_.emplace_back(ids[0], strength * nats);
    }
  }

  void check(const Draft& draft) const override { form_->check(draft); }
  bool is_complete(const Draft& draft) const override { return form_->is_complete(draft); }

  void mask(const Draft& draft, std::span<float> logits) const override {
    for (const auto& [id, bias] : biases_) logits[id] += bias;
    form_->mask(draft, logits);
  }

  const std::u32string& title() const { return title_; }
  const Affinities& affinities() const { return affinities_; }

 private:
  std::shared_ptr<const Constraint> form_;
  std::u32string title_;
  Affinities affinities_;
  std::vector<std::pair<TokenId, float>> biases_;
};

}  // namespace tinylm::detail
