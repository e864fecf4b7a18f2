// The chat templates that we know, by the digests of their outlines. tests/reference/check_templates.py
// compares each with transformers, and prints the row for a new one that fits a format.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tinylm/generate/chat/chat_layout.hpp"
#include "tinylm/generate/chat/template_outline.hpp"

namespace tinylm::detail {

struct KnownTemplate {
  std::uint64_t digest;
  ChatFormat format;
  bool adds_bos_token = false;  // later in its source than the outline's lead
  bool needs_alternation = false;
};

inline constexpr auto known_templates = std::to_array<KnownTemplate>({
    {0xf7abc84f03bc4740, ChatFormat::chatml},        // plain ChatML: InternLM2 and many fine-tunes
    {0x8e4ea7abd43145f0, ChatFormat::chatml},        // the same, with a default for add_generation_prompt
    {0x4f13052217369ec6, ChatFormat::chatml, true},  // likewise, with a begin token
    {0x18299f19e5048cfc, ChatFormat::chatml, true, true},   // a begin token if the user or the system begins
    {0xebd419b75ffc6cf4, ChatFormat::chatml},               // a branch for each role
    {0x4227243b7d074eca, ChatFormat::chatml},               // unsloth's ChatML
    {0x4052cf5042de064a, ChatFormat::chatml},               // SmolLM2, Qwen2, Hermes 3
    {0x8b408c7cdfa56ca9, ChatFormat::chatml, false, true},  // Qwen1.5
    {0x86e67de14bfd868c, ChatFormat::chatml, false, true},  // the default system message in a variable
    {0xeef288ae3dd600a7, ChatFormat::chatml, false, true},  // SmallThinker
    {0x244a8f5b7e4ddf98, ChatFormat::chatml, false, true},  // Yi-Coder
    {0xa241829975a356b8, ChatFormat::chatml, false, true},  // Dolphin
    {0x0259e64d1f7768fb, ChatFormat::chatml, false, true},  // Hammer 2.1
    {0x8a043c140071fbaa, ChatFormat::chatml},               // Qwen2.5, MiMo
    {0x5c96552eec076876, ChatFormat::chatml},               // Qwen2.5, TRL's for training
    {0xb7b150581cee1568, ChatFormat::chatml},               // Qwen2-VL, Qwen2.5-VL
    {0x0bfefea351fc62d8, ChatFormat::chatml},               // Qwen3-Instruct-2507
    {0x31c2a7e0f6b1d999, ChatFormat::chatml},               // the same, TRL's for training
    {0x40f37ff379e126c5, ChatFormat::chatml},               // Qwen3-Coder, llama.cpp's
    {0x521c76a4508424f7, ChatFormat::chatml},               // Qwen3-Coder, Ollama's
    {0x760c02c140e124c0, ChatFormat::qwen3},                // Qwen3 as first published
    {0xfade199558da98fc, ChatFormat::qwen3},                // Qwen3
    {0xfdca34baa6c42ee7, ChatFormat::qwen3},                // Qwen3 that always thinks, or never
    {0x59cbf871dab3588b, ChatFormat::qwen3},                // Qwen3, unsloth's
    {0x9e9d1b2373108db2, ChatFormat::qwen3, false, true},   // Qwen3-Instruct, unsloth's
    {0xbc905adccb762c0e, ChatFormat::qwq},                  // QwQ
    {0xf329ae5af1d7d27a, ChatFormat::qwq, false, true},     // QwQ, another revision
    {0x60725fe30a89f56e, ChatFormat::llama3, true},         // Llama 3
    {0x808aebb71350e583, ChatFormat::llama3, true},         // Llama 3, another revision
    {0x274544942376f6a2, ChatFormat::llama3, true},         // Llama 3, axolotl's
    {0x27ee23ffba47b347, ChatFormat::llama3},               // Llama 3, unsloth's
    {0x7f6b145a02490357, ChatFormat::llama3, true},         // Llama 3, TRL's for training
    {0xa2beb99f867d9c9e, ChatFormat::llama3_1},             // Llama 3.1
    {0x38ab67c5c1534292, ChatFormat::llama3_2},             // Llama 3.2
    {0xf8ed21e8136319b4, ChatFormat::chatml},               // always_answers.jinja of the tests
    {0x7deb33ff6581bae7, ChatFormat::chatml},               // default_system.jinja
    {0x3240820c51dcc89e, ChatFormat::chatml, false, true},  // skips_late_system.jinja
});

inline ChatLayout layout_of(const KnownTemplate& known, const TemplateOutline& outline,
                            std::string_view bos_token) {
  ChatLayout layout = layout_of(known.format);
  layout.lead = outline.lead;
  if (known.adds_bos_token) layout.lead += bos_token;
  layout.default_system = outline.default_system;
  layout.answer_opening = outline.answer_opening.value_or("");
  layout.needs_alternation = known.needs_alternation;
  return layout;
}

template <class = CompiledIfUsed>
std::optional<ChatLayout> recognize_template(std::string_view source, std::string_view bos_token,
                                             std::string_view eos_token) {
  const TemplateOutline outline(source, bos_token, eos_token);
  const std::uint64_t digest = outline.digest();
  for (const KnownTemplate& known : known_templates) {
    if (known.digest == digest) return layout_of(known, outline, bos_token);
  }
  return std::nullopt;
}

/// For a message, so that the user can tell whether one of our formats comes near.
template <class = CompiledIfUsed>
std::string describe_template(std::string_view source) {
  constexpr auto kinds =
      std::to_array<std::pair<std::string_view, const char*>>({{"<|start_header_id|>", "Llama 3"},
                                                               {"[INST]", "Llama 2 or Mistral"},
                                                               {"<start_of_turn>", "Gemma"},
                                                               {"<|im_sep|>", "Phi-4"},
                                                               {"<|im_start|>", "ChatML"},
                                                               {"<|user|>", "Zephyr or Phi-3"},
                                                               {"<｜User｜>", "DeepSeek"}});
  for (const auto& [marker, name] : kinds) {
    if (source.find(marker) != source.npos) return message("has the markers of ", name);
  }
  return "begins " + Utf8Stream().push(source.substr(0, 60));
}

}  // namespace tinylm::detail
