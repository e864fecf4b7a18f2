// A folder's tokenizer, with the roles that the folder's other files give to its tokens.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/io/hugging_face/chat_templates.hpp"
#include "tinylm/io/hugging_face/generation_settings.hpp"
#include "tinylm/io/hugging_face/vocab_and_merges.hpp"

namespace tinylm::detail {

inline bool describes_own_model(const nlohmann::json& config) {
  return config.value("model_type", nlohmann::json()) == own_model_type;
}

class TokenizerFolder {
 public:
  using Json = nlohmann::json;

  /// `config` is the folder's config.json, or an empty object.
  TokenizerFolder(const JsonFolder& folder, const Json& config)
      : folder_(folder), config_(config), is_ours_(describes_own_model(config)) {
    settings_ =
        is_ours_ ? object_field(config, "tokenizer_settings") : read_tokenizer_settings(folder, config);
    const bool has_old_form = !is_ours_ && !folder.has(tokenizer_file) && folder.has(vocab_file);
    if (!has_old_form && !folder.has(tokenizer_file) && folder.has("tokenizer.model")) {
      throw FileError(folder.path_of("tokenizer.model"), " is not supported; a byte-level BPE in ",
                      tokenizer_file, " is");
    }
    origin_ = folder.path_of(has_old_form ? vocab_file : tokenizer_file);
    file_ = has_old_form
                ? naming_file(origin_, [&] { return tokenizer_from_vocab_and_merges(folder, settings_); })
                : folder.read(tokenizer_file);
  }

  const Json& tokenizer_json() const { return file_; }

  /// `end_ids` are those that the model's configuration lists.
  std::pair<std::shared_ptr<const Tokenizer>, TokenRoles> read(std::vector<TokenId> end_ids) const {
    const auto tokenizer = naming_file(origin_, [&] { return read_tokenizer_json(file_, settings_); });
    TokenRoles roles = is_ours_ ? stored_roles() : published_roles(*tokenizer);
    roles.end_ids = std::move(end_ids);
    // In transformers it is this token that closes a document, whichever others stop generation.
    const auto eos = find_token(*tokenizer, roles.eos_token);
    if (eos && !is_ours_ && !is_our_export()) put_first(*eos, roles.end_ids);
    auto* bpe = dynamic_cast<TokenizerFromFile*>(tokenizer.get());
    if (bpe != nullptr && !was_made_here(*bpe, roles)) {
      // A model may have more rows than tokens, but a new one for this tokenizer has not.
      std::erase_if(bpe->stated_roles.emplace(roles).end_ids,
                    [&](TokenId id) { return id < 0 || id >= bpe->size(); });
    }
    return {tokenizer, roles};
  }

 private:
  bool is_our_export() const { return config_.contains("tinylm_documents"); }

  /// Its layout gives its roles, whether or not the model beside it ever used them.
  bool was_made_here(const Tokenizer& tokenizer, const TokenRoles& roles) const {
    const bool is_foreign = config_.contains("follows_tokenizer") ||
                            config_.contains("tinylm_follows_tokenizer") ||
                            (!is_ours_ && !is_our_export() && !roles.end_ids.empty());
    return !is_foreign && has_own_layout(tokenizer);
  }

  TokenRoles stored_roles() const {
    const auto text = [&](const char* key) { return field_or<std::string>(config_, key, ""); };
    return {{},
            text("bos_token"),
            text("eos_token"),
            text("pad_token"),
            text("chat_template"),
            settings_text(settings_)};
  }

  TokenRoles published_roles(const Tokenizer& tokenizer) const {
    Json kept = Json::object();
    const Json names = special_token_names(settings_);
    for (const auto& entry : names.items()) {  // without defaults that this vocabulary lacks
      if (entry.value().is_array() || find_token(tokenizer, token_name(entry.value()))) {
        kept[entry.key()] = entry.value();
      }
    }
    for (const char* key : {"padding_side", "truncation_side", "split_special_tokens"}) {
      if (has_field(settings_, key)) kept[key] = settings_[key];
    }
    if (added_tokens_under(settings_, file_) != added_tokens_under(kept, file_)) {
      kept["added_tokens_decoder"] = settings_["added_tokens_decoder"];
    }
    Json templates = read_chat_templates(folder_, settings_);
    const std::string chat_template = templates.value("default", "");
    templates.erase("default");
    if (!templates.empty()) kept["chat_template"] = templates;
    return {{},
            kept.value("bos_token", ""),
            kept.value("eos_token", ""),
            kept.value("pad_token", ""),
            chat_template,
            settings_text(kept)};
  }

  const JsonFolder& folder_;
  const Json& config_;
  bool is_ours_;
  std::string origin_;
  Json settings_, file_;
};

}  // namespace tinylm::detail
