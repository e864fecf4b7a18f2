// What the files beside a tokenizer.json say about it.
#pragma once

#include <string>
#include <vector>

#include "tinylm/text/tokenizer.hpp"

namespace tinylm {

/// The members mean what those of a TextFormat do, which takes them over.
struct TokenRoles {
  std::vector<TokenId> end_ids = {};
  std::string bos_token = {};
  std::string eos_token = {};
  std::string pad_token = {};
  std::string chat_template = {};
  std::string tokenizer_settings = {};
};

/// Whether it is laid out as tinylm makes them: <pad>, <bos> and <eos> first, and no other control token
/// but <unk>. Those ids have their roles without any file.
inline bool has_own_layout(const Tokenizer& tokenizer) {
  TokenId id = 0;
  for (const char* name : {"<pad>", "<bos>", "<eos>"}) {
    if (tokenizer.find_special(name) != id++) return false;
  }
  for (; id < tokenizer.size(); ++id) {
    if (tokenizer.is_special(id) && id != tokenizer.unknown_id()) return false;
  }
  return true;
}

/// The token, special or not, that a text of just this name would be.
inline std::optional<TokenId> find_token(const Tokenizer& tokenizer, std::string_view name) {
  const std::vector<TokenId> ids = tokenizer.encode(name, {.parse_special = true, .allow_unknown = true});
  if (ids.size() == 1 && tokenizer.token_bytes(ids[0]) == name) return ids[0];
  return std::nullopt;
}

/// Makes `id` the one that closes a document.
inline void put_first(TokenId id, std::vector<TokenId>& end_ids) {
  std::erase(end_ids, id);
  end_ids.insert(end_ids.begin(), id);
}

}  // namespace tinylm
