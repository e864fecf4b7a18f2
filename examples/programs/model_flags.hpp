// Flags that several programs have.
#pragma once

#include <cstdio>
#include <map>
#include <string>

#include "program.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm {

inline const std::map<std::string, Format> float_formats = {{"f32", Format::f32}, {"bf16", Format::bf16}};
inline const std::map<std::string, Format> weight_formats = {
    {"f32", Format::f32}, {"bf16", Format::bf16}, {"int8", Format::int8}};

/// CLI11 would wrap a negative seed around.
inline const CLI::Validator unsigned_seed = CLI::Range(0.0, 0x1p64, "0 or more");

/// MODEL and --weights.
struct ModelFlags {
  std::string folder;
  LoadOptions options;

  CLI::Option* add_to(CLI::App& app) {
    add_choice(app, "--weights", options.weights, weight_formats,
               "Format of the weights (default: as stored)");
    return app.add_option("MODEL", folder, "A folder of ours, or a Hugging Face folder");
  }

  LanguageModel load() const { return tinylm::load(folder, options); }
};

/// For a corpus, in which they are control tokens unless the user says otherwise.
inline void add_special_flag(CLI::App& app, auto& parse_special) {
  const auto choose = [&parse_special](std::int64_t votes) { parse_special = votes > 0; };
  app.add_flag_function("--parse-special,!--no-parse-special", choose,
                        "Whether names such as <|im_end|> are control tokens (default: they are)");
}

inline void add_prompt_flags(CLI::App& app, EncodeOptions& options) {
  app.add_flag("--allow-unknown", options.allow_unknown, "Read a character that the model lacks as <unk>");
  app.add_flag("--parse-special", options.parse_special, "Read names such as <eos> as control tokens");
}

inline void add_chat_format_flag(CLI::App& app, std::optional<ChatFormat>& format) {
  std::map<std::string, ChatFormat> choices;
  for (const char* name : chat_format_names) choices.emplace(name, static_cast<ChatFormat>(choices.size()));
  add_choice(app, "--chat-format", format, choices, "Layout of a chat (default: the model's template)");
}

inline void add_cache_flag(CLI::App& app, std::optional<Format>& format) {
  add_choice(app, "--cache", format, float_formats,
             "Format of the KV cache (default: f32 with f32 weights, else bf16)");
}

}  // namespace tinylm
