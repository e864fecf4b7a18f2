// From the parts of a tokenizer.json to a tokenizer. What we lack is refused by name, never approximated.
#pragma once

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/io/hugging_face/tokenizer_settings.hpp"
#include "tinylm/io/json/fields.hpp"
#include "tinylm/text/bpe/byte_alphabet.hpp"
#include "tinylm/text/bpe_tokenizer.hpp"
#include "tinylm/text/char_tokenizer.hpp"
#include "tinylm/text/token_roles.hpp"

namespace tinylm::detail {

/// It keeps its file, which says more than encoding needs, so that other tools get it back as it was.
struct TokenizerFromFile final : BpeTokenizer {
  TokenizerFromFile(BpeDefinition bpe, std::string text)
      : BpeTokenizer(std::move(bpe)), json(std::move(text)) {}

  const TokenRoles* roles() const override { return stated_roles ? &*stated_roles : nullptr; }

  std::string json;
  std::optional<TokenRoles> stated_roles;
};

class TokenizerReader {
 public:
  using Json = nlohmann::json;

  explicit TokenizerReader(const Json& file) : file_(file), model_(field(file, "model")) {}

  /// `truncation` and `padding` are only what transformers' last call left behind; each call sets them anew.
  std::shared_ptr<Tokenizer> read(const Json& settings) {
    if (!model_.is_object()) throw ConfigError("not a tokenizer: it has no \"model\"");
    require_default(file_, "version", "1.0");
    require_default(model_, "type", "BPE", "model ");
    require_default(model_, "byte_fallback", false);
    require_default(model_, "dropout", 0);
    require_default(model_, "continuing_subword_prefix", "");
    require_default(model_, "end_of_word_suffix", "");
    read_vocab();
    read_added_tokens(added_tokens_under(settings, file_));
    if (steps("pre_tokenizer", "pretokenizers").empty() && field(model_, "merges").empty()) {
      return std::make_shared<CharTokenizer>(read_characters());
    }
    return std::make_shared<TokenizerFromFile>(read_bpe(), file_.dump());
  }

 private:
  static constexpr Index longest_prefix = 1024;

  /// The member `key` of `object`, or null.
  static const Json& field(const Json& object, const char* key) {
    static const Json null;
    const auto found = object.find(key);
    return found != object.end() ? *found : null;
  }

  [[noreturn]] static void refuse(const std::string& what, const Json& value) {
    throw ConfigError(what, " ", shown(value), " is not supported");
  }

  static void require_default(const Json& object, const char* key, const Json& usual,
                              const std::string& owner = "") {
    const Json& value = field(object, key);
    if (!value.is_null() && value != usual) refuse(owner + key, value);
  }

  static const std::string& text_of(const Json& value, const char* what) {
    if (!value.is_string()) throw ConfigError(what, " should be a string, not ", shown(value));
    return value.get_ref<const std::string&>();
  }

  static bool is_a(const Json& step, const char* type) { return field(step, "type") == type; }

  /// The steps of one stage of the pipeline: none, one, or those of a Sequence.
  std::vector<Json> steps(const char* stage, const char* sequence_key) const {
    const Json& step = field(file_, stage);
    if (step.is_null()) return {};
    if (is_a(step, "Sequence")) return step.at(sequence_key).get<std::vector<Json>>();
    return std::vector<Json>(1, step);
  }

  void require_decoder(const char* type) const {
    const std::vector<Json> decoders = steps("decoder", "decoders");
    if (decoders.size() != 1 || !is_a(decoders[0], type)) refuse("decoder", field(file_, "decoder"));
  }

  void read_vocab() {
    const Json& vocab = field(model_, "vocab");
    if (!vocab.is_object()) throw ConfigError("vocab should map tokens to ids, not be ", shown(vocab));
    spellings_.resize(vocab.size());
    ids_ = StringIndex(vocab.size());
    for (const auto& [spelling, value] : vocab.get_ref<const Json::object_t&>()) {
      const Index id = value.is_number_integer() ? value.get<Index>() : -1;
      if (id < 0 || id >= std::ssize(spellings_) || spellings_[id].data() != nullptr) {
        throw ConfigError("vocab gives ", shown(spelling), " the id ", shown(value),
                          ", but should use each id from 0 to ", vocab.size() - 1, " once");
      }
      spellings_[id] = spelling;
      ids_.insert(spelling, id);
    }
  }

  /// Like the `tokenizers` library, this ignores the written id: a token has its vocab id or the next one.
  void read_added_tokens(const Json& tokens) {
    auto next_id = static_cast<TokenId>(spellings_.size());
    for (const Json& token : tokens) {
      const std::string& content = text_of(field(token, "content"), "an added token's content");
      for (const char* flag : {"single_word", "lstrip", "rstrip"}) {
        require_default(token, flag, false, "added token " + content + " with ");
      }
      const auto id = static_cast<TokenId>(ids_.insert(content, next_id));
      if (id == next_id) ++next_id;
      added_.push_back({id, content, field(token, "special") == true, field(token, "normalized") == true});
    }
  }

  CharTokenizer read_characters() const {
    require_default(file_, "normalizer", nullptr);
    // An export of a model that was trained on documents has a template; its config.json says the same.
    if (read_template_prefix() != std::vector{CharTokenizer::bos_id})
      require_default(file_, "post_processor", nullptr);
    require_default(model_, "fuse_unk", false);
    require_decoder("Fuse");
    const std::vector<AddedToken> specials = CharTokenizer::added_tokens();
    const auto same = [](const AddedToken& a, const AddedToken& b) {
      return a.id == b.id && a.content == b.content && a.special == b.special;
    };
    if (!std::equal(added_.begin(), added_.end(), specials.begin(), specials.end(), same) ||
        field(model_, "unk_token") != specials[CharTokenizer::unk_id].content) {
      throw ConfigError("a character vocabulary needs <pad>, <bos>, <eos> and <unk> as its added_tokens, ",
                        "with ids 0 to 3, and <unk> as its unk_token");
    }
    std::string characters;
    for (std::size_t id = specials.size(); id < spellings_.size(); ++id) {
      if (count_code_points(spellings_[id]) != 1) refuse("in a character vocabulary, token", spellings_[id]);
      characters += spellings_[id];
    }
    return CharTokenizer::from_characters(characters);
  }

  BpeDefinition read_bpe() const {
    BpeDefinition bpe;
    for (const Json& step : steps("normalizer", "normalizers")) {
      if (!is_a(step, "NFC")) refuse("normalizer", step);
      bpe.normalize_nfc = true;
    }
    bpe.pre_tokenizer = read_pre_tokenizer();
    require_decoder("ByteLevel");
    bpe.template_prefix = read_template_prefix();
    bpe.ignore_merges = field(model_, "ignore_merges") == true;
    bpe.added_tokens = added_;
    bpe.merges = read_merges();
    int byte_tokens = 0;
    for (const std::string_view spelling : spellings_) {
      std::optional<std::string> bytes = byte_alphabet.read(spelling);
      if (!bytes) bpe.unspelled.insert(static_cast<TokenId>(bpe.tokens.size()));
      if (bytes && bytes->size() == 1) ++byte_tokens;
      bpe.tokens.push_back(std::move(bytes).value_or(std::string(spelling)));
    }
    // With a token for every byte nothing is unknown, and an unk_token has no effect.
    if (byte_tokens < 256) require_default(model_, "unk_token", nullptr, "with bytes missing from vocab, ");
    return bpe;
  }

  /// Digits or not; then a known Split or ByteLevel's own pattern; and ByteLevel last.
  PreTokenizer read_pre_tokenizer() const {
    const std::vector<Json> all = steps("pre_tokenizer", "pretokenizers");
    std::size_t taken = 0;
    const auto take = [&](const char* type) {
      return taken < all.size() && is_a(all[taken], type) ? &all[taken++] : nullptr;
    };
    const Json* digits = take("Digits");
    const Json* split = take("Split");
    const Json* byte_level = take("ByteLevel");
    if (taken < all.size()) refuse("pre_tokenizer", all[taken]);
    if (byte_level == nullptr) refuse("without ByteLevel, pre_tokenizer", field(file_, "pre_tokenizer"));
    require_default(*byte_level, "add_prefix_space", false, "ByteLevel with ");
    if (byte_level->value("use_regex", true) == (split != nullptr)) {
      refuse(split != nullptr ? "after Split, pre_tokenizer" : "without Split, pre_tokenizer", *byte_level);
    }
    if (digits != nullptr && field(*digits, "individual_digits") != true) refuse("pre_tokenizer", *digits);
    return {split != nullptr ? read_pattern(*split) : SplitPattern::gpt2, digits != nullptr};
  }

  static SplitPattern read_pattern(const Json& split) {
    require_default(split, "behavior", "Isolated", "Split with ");
    require_default(split, "invert", false, "Split with ");
    for (const SplitPattern known : {SplitPattern::gpt2, SplitPattern::llama3, SplitPattern::qwen}) {
      if (field(field(split, "pattern"), "Regex") == regex_of(known)) return known;
    }
    refuse("Split with pattern", field(split, "pattern"));
  }

  std::vector<TokenId> read_template_prefix() const {
    std::vector<TokenId> prefix;
    for (const Json& step : steps("post_processor", "processors")) {
      if (is_a(step, "ByteLevel")) continue;  // it changes offsets only
      if (!is_a(step, "TemplateProcessing") || !prefix.empty()) refuse("post_processor", step);
      const Json& parts = step.at("single");
      for (std::size_t i = 0; i < parts.size(); ++i) {
        const bool is_text = parts.at(i).contains("Sequence");
        if (is_text != (i + 1 == parts.size())) refuse("TemplateProcessing that appends to the text:", parts);
        if (is_text) break;
        const std::string& name = text_of(parts[i].at("SpecialToken").at("id"), "a template's token");
        for (const TokenId id : list_field<TokenId>(step.at("special_tokens").at(name), "ids")) {
          prefix.push_back(id);
        }
        check_count("the number of tokens before a text", std::ssize(prefix), 0, longest_prefix);
      }
    }
    return prefix;
  }

  /// A merge is "a b" in older files and ["a", "b"] in newer ones.
  std::vector<Merge> read_merges() const {
    const Json& listed = field(model_, "merges");
    if (!listed.is_array()) throw ConfigError("merges should be a list, not ", shown(listed));
    std::vector<Merge> merges;
    for (const Json& merge : listed) {
      const auto id_of = [&](std::string_view half) {
        const Index id = ids_.find(half);
        if (id == StringIndex::absent || id >= std::ssize(spellings_)) {
          throw ConfigError("merge ", shown(merge), " uses ", shown(half), ", which is not in vocab");
        }
        return static_cast<TokenId>(id);
      };
      if (merge.is_array() && merge.size() == 2) {
        merges.push_back(
            {id_of(text_of(merge[0], "half a merge")), id_of(text_of(merge[1], "half a merge"))});
        continue;
      }
      const std::string_view both = text_of(merge, "a merge that is no pair");
      if (both.starts_with("#version")) continue;
      const std::size_t space = both.find(' ');
      if (space == std::string_view::npos) throw ConfigError("merge ", shown(merge), " has only one half");
      merges.push_back({id_of(both.substr(0, space)), id_of(both.substr(space + 1))});
    }
    return merges;
  }

  const Json& file_;
  const Json& model_;
  std::vector<std::string_view> spellings_;  // by id, as vocab writes them
  StringIndex ids_;                          // of those and of the added tokens
  std::vector<AddedToken> added_;
};

/// `settings` are those of a tokenizer_config.json.
template <class = CompiledIfUsed>
std::shared_ptr<Tokenizer> read_tokenizer_json(const nlohmann::json& file, const nlohmann::json& settings) {
  try {
    return TokenizerReader(file).read(settings);
  } catch (const InputError& error) {
    throw ConfigError("malformed tokenizer: ", error.what());
  } catch (const nlohmann::json::exception& error) {
    throw ConfigError("malformed tokenizer: ", json_error_reason(error));
  }
}

}  // namespace tinylm::detail
