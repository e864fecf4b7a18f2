// What clients send for features that other servers have. A field is refused only if the answer would not be
// what it asks for.
#pragma once

#include "fields.hpp"

namespace tinylm::serve {

/// They are about bills, records, speed or a server's resources, and any answer meets them.
inline void pass_over_hints(Fields& fields) {
  for (const char* key : {"metadata", "store", "service_tier", "prediction", "prompt_cache_retention",
                          "prompt_cache_options", "reasoning_effort", "verbosity", "keep_alive", "num_ctx",
                          "num_batch", "num_thread", "num_gpu", "use_mmap", "use_mlock"}) {
    fields.find(key);
  }
}

/// The model is never told of tools, and answers in text. That meets any choice that leaves it free to.
inline void refuse_forced_tool_calls(Fields& fields) {
  for (const char* key : {"tools", "functions", "parallel_tool_calls"}) fields.find(key);
  for (const char* key : {"tool_choice", "function_call"}) {
    const Json* choice = fields.find(key);
    if (choice == nullptr || *choice == "none" || *choice == "auto") continue;
    const Json::json_pointer mode("/allowed_tools/mode");
    if (choice->contains(mode) && choice->at(mode) == "auto") continue;
    fields.refuse(key, "must be \"none\" or \"auto\": this server calls no tools", "unsupported_value");
  }
}

inline void check_other_features(Fields& fields) {
  pass_over_hints(fields);
  refuse_forced_tool_calls(fields);
  fields.allow_only("response_format", {Json::object({{"type", "text"}})});
  fields.allow_only("modalities", {Json::array({"text"})});
  fields.allow_only("suffix", {""});
  // Of vLLM, llama.cpp and Ollama, at the values that leave them off.
  fields.allow_only("chat_template_kwargs", {Json::object()});
  for (const char* key : {"skip_special_tokens", "add_generation_prompt"}) fields.allow_only(key, {true});
  for (const char* key : {"use_beam_search", "include_stop_str_in_output"}) fields.allow_only(key, {false});
  for (const char* key : {"min_tokens", "mirostat"}) fields.allow_only(key, {0});
  for (const char* key : {"length_penalty", "typical_p", "tfs_z", "num_beams"}) fields.allow_only(key, {1});
}

}  // namespace tinylm::serve
