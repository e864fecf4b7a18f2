// A tokenizer.json that loads encodes any text, and gives the same ids after it is written and read again.
#include "fuzz.hpp"
#include "tinylm/io/tokenizer_json.hpp"

namespace tinylm::fuzz {

void try_input(std::string_view input) {
  const auto loaded = unless_refused([&] { return tokenizer_from_json(parse_json(input, "input")); });
  if (!loaded) return;
  const Tokenizer& tokenizer = **loaded;
  const auto* bpe = dynamic_cast<const BpeTokenizer*>(&tokenizer);  // which would give back its own file
  const auto written = bpe != nullptr ? detail::TokenizerWriter::write(*bpe) : tokenizer_to_json(tokenizer);
  const auto copy = tokenizer_from_json(parse_json(written.dump(), "copy"));
  require(copy->size() == tokenizer.size(), "a copy has as many tokens");
  require(std::ranges::equal(copy->template_prefix(), tokenizer.template_prefix()), "a copy begins alike");

  std::string text = "WE'VE 1234 月下 e\u0301\n\n";
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    require(copy->token_bytes(id) == tokenizer.token_bytes(id), "a copy has the same tokens");
    require(copy->is_special(id) == tokenizer.is_special(id), "a copy has the same special tokens");
    text += tokenizer.token_bytes(id);
  }
  for (const bool parse_special : {false, true}) {
    const EncodeOptions options = {.parse_special = parse_special, .allow_unknown = true};
    const std::vector<TokenId> ids = tokenizer.encode(text, options);
    require(copy->encode(text, options) == ids, "a copy gives the same ids");
    tokenizer.decode(ids, true);
  }
}

}  // namespace tinylm::fuzz
