// How a model's training text was laid out. Prompts and evaluation text get the same treatment.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/text/corpus.hpp"
#include "tinylm/text/poetry/topics.hpp"
#include "tinylm/text/poetry/tunes.hpp"
#include "tinylm/text/token_roles.hpp"

namespace tinylm {

struct TextFormat {
  Documents documents = Documents::file;
  std::optional<TokenId> begin_id = {};
  std::vector<TokenId> end_ids = {};  // any of them ends a text; the first closes a document

  // Of a Hugging Face model; kept so that an export has them too.
  std::string pad_token = {};
  std::string chat_template = {};

  Cleaning cleaning = {};

  /// Every text begins with what the tokenizer's own template puts there, which is often nothing, as in
  /// transformers. `begin_id` then only stands in for an empty prompt. Otherwise it opens each document.
  bool follows_tokenizer = false;
  std::string bos_token = {};  // what a chat template means by these two names
  std::string eos_token = {};
  std::string tokenizer_settings = {};   // more of tokenizer_config.json, as a JSON object
  std::string generation_settings = {};  // and of generation_config.json

  std::vector<std::string> conditions = {};  // the fields that it learned to read before a text
  Tunes tunes = {};                          // of the lyrics among its texts
  Topics topics = {};                        // of the titles of its poems

  bool has_condition(std::string_view name) const {
    return place_of_condition(conditions, name) < conditions.size();
  }

  /// Those that a user can give.
  std::vector<std::string> named_conditions() const {
    std::vector<std::string> names = conditions;
    std::erase(names, form_condition);
    return names;
  }

  /// As the model reads them. Throws ConfigError for a field that it never learned.
  std::string write_conditions(const Conditions& wanted) const {
    ConditionValues values;
    for (const auto& [typed_name, value] : wanted) {
      const std::string name = ascii_lower_case(typed_name);
      if (value.empty()) continue;
      if (!has_condition(name)) {
        std::string known;
        for (const std::string& field : named_conditions()) known += (known.empty() ? "only " : ", ") + field;
        throw ConfigError("this model never learned the condition '", name, "': it has ",
                          known.empty() ? "none" : known, "; train one with `condition` ", name);
      }
      if (find_invalid_utf8(value)) throw InputError("the ", name, " is not valid UTF-8");
      values[place_of_condition(conditions, name)] = tidy_condition(cleaning.rewrite(value));
    }
    return join_conditions(values);
  }

  /// Whether the text was cut into documents, each closed by an end token.
  bool is_wrapped() const { return documents != Documents::file; }

  /// What comes before a document. Without a begin token, that is the end of the one before.
  std::optional<TokenId> opening_id() const {
    const bool is_after_an_end = follows_tokenizer ? is_wrapped() : !begin_id;
    return is_after_an_end && !end_ids.empty() ? end_ids[0] : begin_id;
  }

  /// The ids that are put before a document, or else before a prompt for running text.
  std::vector<TokenId> prefix(const Tokenizer& tokenizer, bool is_document) const {
    if (is_document && !follows_tokenizer && opening_id()) return {*opening_id()};
    return {tokenizer.template_prefix().begin(), tokenizer.template_prefix().end()};
  }

  void adopt(const TokenRoles& roles) {
    end_ids = roles.end_ids;
    bos_token = roles.bos_token;
    eos_token = roles.eos_token;
    pad_token = roles.pad_token;
    chat_template = roles.chat_template;
    tokenizer_settings = roles.tokenizer_settings;
  }

  /// This format for training on text that is cut another way. `end_token` names the token that closes a
  /// document, in place of the one that the model or the tokenizer's files name.
  TextFormat for_documents(Documents new_documents, const Tokenizer& tokenizer,
                           std::string_view end_token = {}) const {
    TextFormat format = *this;
    format.documents = new_documents;
    const bool is_own =
        tokenizer.roles() == nullptr && tokenizer.template_prefix().empty() && has_own_layout(tokenizer);
    if (!follows_tokenizer && is_own) {
      format.use_own_tokens(tokenizer);
    } else if (!follows_tokenizer && !(is_wrapped() && format.is_wrapped())) {
      format.follow(tokenizer);  // but a model that learned to open its documents goes on so
    }
    if (!end_token.empty()) {
      const auto id = find_token(tokenizer, end_token);
      if (!id) throw ConfigError("`end_token`: the tokenizer has no token ", end_token);
      put_first(*id, format.end_ids);
      if (tokenizer.is_special(*id)) format.eos_token = end_token;
    }
    return format;
  }

  /// This format for scoring text that is cut another way. A model of running text that stored no roles has
  /// only its tokens' names to go by.
  TextFormat for_scoring(Documents new_documents, const Tokenizer& tokenizer) const {
    TextFormat format = *this;
    format.documents = new_documents;
    if (follows_tokenizer || !end_ids.empty()) return format;
    for (const char* name : {"<bos>", "<|begin_of_text|>", "<s>"}) {
      if (!format.begin_id) format.begin_id = tokenizer.find_special(name);
    }
    for (const char* name : {"<eos>", "<|endoftext|>", "<|end_of_text|>", "</s>"}) {
      if (const auto id = tokenizer.find_special(name)) format.end_ids.push_back(*id);
    }
    return format;
  }

 private:
  /// Our <bos> and <eos> mean something only around documents.
  void use_own_tokens(const Tokenizer& tokenizer) {
    if (!is_wrapped()) {
      begin_id.reset();
      end_ids.clear();
    } else if (end_ids.empty()) {
      begin_id = tokenizer.find_special("<bos>");
      end_ids = {*tokenizer.find_special("<eos>")};
    }
  }

  void follow(const Tokenizer& tokenizer) {
    follows_tokenizer = true;
    if (end_ids.empty() && tokenizer.roles() != nullptr) adopt(*tokenizer.roles());
    if (end_ids.empty() && has_own_layout(tokenizer)) end_ids = {*tokenizer.find_special("<eos>")};
    if (!begin_id && !tokenizer.template_prefix().empty()) begin_id = tokenizer.template_prefix()[0];
    if (!bos_token.empty() || !begin_id || !tokenizer.is_special(*begin_id)) return;
    if (const auto name = tokenizer.token_bytes(*begin_id); tokenizer.find_special(name)) bos_token = name;
  }
};

/// Puts `prefix` before the ids from `start` on, unless they begin with it. Returns how many it added.
inline Index begin_with(std::span<const TokenId> prefix, Index start, std::vector<TokenId>& ids) {
  if (std::ranges::mismatch(prefix, std::span(ids).subspan(start)).in1 == prefix.end()) return 0;
  ids.insert(ids.begin() + start, prefix.begin(), prefix.end());
  return std::ssize(prefix);
}

}  // namespace tinylm
