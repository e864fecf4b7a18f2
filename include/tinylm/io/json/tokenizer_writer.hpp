// From a tokenizer to a tokenizer.json on which the `tokenizers` library gives the same ids.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/text/bpe/byte_alphabet.hpp"
#include "tinylm/text/bpe_tokenizer.hpp"
#include "tinylm/text/char_tokenizer.hpp"

namespace tinylm::detail {

class TokenizerWriter {
 public:
  using Json = nlohmann::json;

  static Json write(const CharTokenizer& tokenizer) {
    Json file = skeleton(CharTokenizer::added_tokens());
    file["decoder"]["type"] = "Fuse";
    file["model"]["unk_token"] = tokenizer.token_bytes(CharTokenizer::unk_id);
    Json& vocab = file["model"]["vocab"];
    for (TokenId id = 0; id < tokenizer.size(); ++id) vocab[std::string(tokenizer.token_bytes(id))] = id;
    return file;
  }

  static Json write(const BpeTokenizer& tokenizer) {
    const BpeDefinition& bpe = tokenizer.definition();
    Json file = without_vocabulary(bpe);
    if (!bpe.template_prefix.empty())
      file["post_processor"] = prefix_template(tokenizer, bpe.template_prefix);
    Json& vocab = file["model"]["vocab"];
    for (TokenId id = 0; id < std::ssize(bpe.tokens); ++id) vocab[spelling(tokenizer, id)] = id;
    // As "a b", which every version of the library reads. A byte-level spelling never holds a space.
    Json& merges = file["model"]["merges"];
    for (const auto [left, right] : bpe.merges) {
      merges.push_back(spelling(tokenizer, left) + ' ' + spelling(tokenizer, right));
    }
    return file;
  }

  static Json without_vocabulary(const BpeDefinition& bpe) {
    Json file = skeleton(bpe.added_tokens);
    if (bpe.normalize_nfc) file["normalizer"]["type"] = "NFC";
    file["pre_tokenizer"] = pre_tokenizer(bpe.pre_tokenizer);
    file["decoder"] = byte_level(true);
    file["model"]["ignore_merges"] = bpe.ignore_merges;
    return file;
  }

  /// A token's name in the file. Unlike its bytes, which may be part of a character, that is valid UTF-8.
  static std::string spelling(const Tokenizer& tokenizer, TokenId id) {
    const auto* bpe = dynamic_cast<const BpeTokenizer*>(&tokenizer);
    const bool is_spelled = bpe != nullptr && id < std::ssize(bpe->definition().tokens) &&
                            !bpe->definition().unspelled.contains(id);
    return is_spelled ? byte_alphabet.spell(tokenizer.token_bytes(id))
                      : std::string(tokenizer.token_bytes(id));
  }

  /// A post-processor that puts `prefix` before a text.
  /// The format also demands a template for pairs of texts; each of the two gets the prefix.
  static Json prefix_template(const Tokenizer& tokenizer, std::span<const TokenId> prefix) {
    Json processor = {{"type", "TemplateProcessing"}};
    const auto append_text = [&](const char* form, const char* text, int type_id) {
      for (const TokenId id : prefix) {
        const std::string name = spelling(tokenizer, id);
        processor[form].push_back({{"SpecialToken", {{"id", name}, {"type_id", type_id}}}});
        processor["special_tokens"][name] = {
            {"id", name}, {"ids", Json::array({id})}, {"tokens", Json::array({name})}};
      }
      processor[form].push_back({{"Sequence", {{"id", text}, {"type_id", type_id}}}});
    };
    append_text("single", "A", 0);
    append_text("pair", "A", 0);
    append_text("pair", "B", 1);
    return processor;
  }

 private:
  static Json skeleton(const std::vector<AddedToken>& added_tokens) {
    Json file = Json::parse(R"({"version": "1.0", "truncation": null, "padding": null, "added_tokens": [],
        "normalizer": null, "pre_tokenizer": null, "post_processor": null,
        "model": {"type": "BPE", "vocab": {}, "merges": []}})");
    for (const AddedToken& token : added_tokens) {
      file["added_tokens"].push_back({{"id", token.id},
                                      {"content", token.content},
                                      {"special", token.special},
                                      {"normalized", token.normalized},
                                      {"single_word", false},
                                      {"lstrip", false},
                                      {"rstrip", false}});
    }
    return file;
  }

  static Json byte_level(bool use_regex) {
    return {
        {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", use_regex}};
  }

  static Json pre_tokenizer(const PreTokenizer& pieces) {
    const bool needs_split = pieces.pattern != SplitPattern::gpt2;
    Json steps = Json::array();
    if (pieces.isolate_digits) steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
    if (needs_split) {
      steps.push_back({{"type", "Split"},
                       {"pattern", {{"Regex", regex_of(pieces.pattern)}}},
                       {"behavior", "Isolated"},
                       {"invert", false}});
    }
    steps.push_back(byte_level(!needs_split));
    if (steps.size() == 1) return steps[0];
    return {{"type", "Sequence"}, {"pretokenizers", steps}};
  }
};

}  // namespace tinylm::detail
