// Learns a byte-level BPE: again and again, the most frequent pair of neighbours becomes a new token.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "tinylm/core/error.hpp"
#include "tinylm/text/bpe/byte_alphabet.hpp"
#include "tinylm/text/bpe/pair_counts.hpp"
#include "tinylm/text/bpe_tokenizer.hpp"

namespace tinylm {

/// Ids go to <pad>, <bos> and <eos>, then to all 256 bytes, then to the merges. Pieces follow GPT-2's
/// pattern. The result is smaller than `vocab_size` if the texts run out of pairs.
template <class = CompiledIfUsed>
BpeTokenizer train_bpe(std::span<const std::string_view> texts, Index vocab_size) {
  BpeDefinition learned;
  const auto next_id = [&] { return static_cast<TokenId>(learned.tokens.size()); };
  for (const char* name : {"<pad>", "<bos>", "<eos>"}) {
    learned.added_tokens.push_back({next_id(), name});
    learned.tokens.emplace_back(name);
  }
  // Bytes in the order of their spelling: ties then fall as in the `tokenizers` library's trainer.
  std::array<TokenId, 256> byte_ids{};
  for (const int byte : detail::byte_alphabet.byte_of) {
    if (byte == detail::ByteAlphabet::no_byte) continue;
    byte_ids[byte] = next_id();
    learned.tokens.emplace_back(1, static_cast<char>(byte));
  }
  if (vocab_size < next_id() || vocab_size > detail::MergeTable::capacity) {
    throw ConfigError("a BPE vocabulary needs at least ", next_id(), " tokens (3 special ones and 256 bytes)",
                      " and at most ", detail::MergeTable::capacity, ", not ", vocab_size);
  }

  detail::PairCounts counts(detail::count_pieces(texts, learned.pre_tokenizer), byte_ids, next_id());
  while (next_id() < vocab_size) {
    const std::optional<Merge> merge = counts.merge_most_frequent();
    if (!merge) break;
    learned.merges.push_back(*merge);
    learned.tokens.push_back(learned.tokens[merge->left] + learned.tokens[merge->right]);
  }
  return BpeTokenizer(std::move(learned));
}

}  // namespace tinylm
