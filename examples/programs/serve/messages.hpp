// A chat's messages, as the three kinds of plain text that a template lays out.
#pragma once

#include <string>
#include <utility>

#include "fields.hpp"
#include "tinylm/generate/chat_template.hpp"

namespace tinylm::serve {

inline std::string read_part(const Json& item, const std::string& place) {
  if (item.is_string()) return item.get<std::string>();
  Fields part(item, place);
  part.allow_only("type", {"text", "input_text", "output_text", "refusal"});
  const char* key = part.find("refusal") != nullptr ? "refusal" : "text";
  return part.convert<std::string>(key, part.required(key));
}

/// A string, or a list of parts that are all text.
inline std::string read_content(Fields& fields, const std::string& place) {
  const Json& content = fields.required("content");
  if (!content.is_array()) return fields.convert<std::string>("content", content);
  std::string text;
  for (const Json& item : content) text += read_part(item, place + ".content");
  return text;
}

/// A history may hold the tool calls of another model. Each becomes a line of JSON.
inline void append_tool_calls(Fields& fields, std::string& text) {
  const auto append = [&](const Json& call) {
    text += (text.empty() ? "" : "\n") + to_text(call.contains("function") ? call["function"] : call);
  };
  if (const Json* call = fields.find("function_call")) append(*call);
  if (const Json* calls = fields.find("tool_calls")) {
    for (const Json& call : *calls) append(call);
  }
}

/// A tool's result reaches the model as the user's words.
inline Speaker read_speaker(Fields& fields) {
  const Json& role = fields.required("role");
  if (role == "system" || role == "developer") return Speaker::system;
  if (role == "user" || role == "tool" || role == "function") return Speaker::user;
  if (role == "assistant") return Speaker::assistant;
  fields.refuse("role", "must be system, developer, user, assistant, tool or function", "unsupported_value");
}

/// Clients send back whatever they have stored with a message, so fields that are not read here are passed
/// over.
inline ChatMessage read_message(const Json& object, const std::string& place) {
  Fields fields(object, place);
  const Speaker speaker = read_speaker(fields);
  fields.allow_only("images", {Json::array()});
  for (const char* asks_to_be_continued : {"prefix", "partial"})
    fields.allow_only(asks_to_be_continued, {false});
  const bool has_no_content = fields.find("content") == nullptr && fields.required("role") != "user";
  std::string text =
      has_no_content ? fields.get<std::string>("refusal").value_or("") : read_content(fields, place);
  append_tool_calls(fields, text);
  return {speaker, std::move(text)};
}

}  // namespace tinylm::serve
