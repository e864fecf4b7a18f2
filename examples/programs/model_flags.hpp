// Flags that several programs have.
#pragma once

#include <cstdio>
#include <map>
#include <string>

#include "library.hpp"
#include "program.hpp"

namespace tinylm {

inline const std::map<std::string, Format> float_formats = {{"f32", Format::f32}, {"bf16", Format::bf16}};
inline const std::map<std::string, Format> weight_formats = {
    {"f32", Format::f32}, {"bf16", Format::bf16}, {"int8", Format::int8}};
inline const std::map<std::string, Documents> document_kinds = {{"file", Documents::file},
                                                                {"line", Documents::line},
                                                                {"paragraph", Documents::paragraph},
                                                                {"record", Documents::record}};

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

inline void add_prompt_flags(CLI::App& app, EncodeOptions& options) {
  app.add_flag("--allow-unknown", options.allow_unknown, "Read a character that the model lacks as <unk>");
  app.add_flag("--parse-special", options.parse_special, "Read names such as <eos> as control tokens");
}

inline void add_cache_flag(CLI::App& app, std::optional<Format>& format) {
  add_choice(app, "--cache", format, float_formats,
             "Format of the KV cache (default: f32 with f32 weights, else bf16)");
}

/// Refuses to replace a model unless --overwrite was given, and always that of a run in progress.
inline void check_unused(const std::filesystem::path& out, bool overwrite) {
  if (std::filesystem::exists(out / log_file) && !StepTable(out / log_file).claim())
    throw FileError("a run is training in ", out.string());
  if (const auto file = model_file_in(out); file && !overwrite) {
    throw FileError(out.string(), " already holds a model's ", *file,
                    "; choose another --out, or pass --overwrite");
  }
}

}  // namespace tinylm
