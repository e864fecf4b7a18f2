// For check_templates.py: reads {"template", "conversations"} from standard input, and writes what tinylm
// makes of them with a model folder's tokenizer.
#include <iostream>

#include "tinylm/tinylm.hpp"

namespace tinylm {
namespace {

using Json = nlohmann::json;
using Conversations = std::vector<std::vector<ChatMessage>>;

Conversations read_conversations(const Json& list) {
  Conversations conversations;
  for (const Json& turns : list) {
    conversations.emplace_back();
    for (const Json& turn : turns) {
      const Speaker speaker = turn["role"] == "user"        ? Speaker::user
                              : turn["role"] == "assistant" ? Speaker::assistant
                                                            : Speaker::system;
      conversations.back().push_back({speaker, turn["content"]});
    }
  }
  return conversations;
}

/// Null for a conversation that is refused.
template <class Render>
Json render_each(const Conversations& conversations, Render render) {
  Json results = Json::array();
  for (const auto& messages : conversations) {
    try {
      results.push_back(render(messages));
    } catch (const InputError&) {
      results.push_back(nullptr);
    }
  }
  return results;
}

/// The texts that each possible row of `known_templates` would give.
Json possible_rows(const TextFormat& text, const Conversations& conversations) {
  const detail::TemplateOutline outline(text.chat_template, text.bos_token, text.eos_token);
  Json rows = Json::array();
  for (const bool needs_alternation : {false, true}) {
    for (const bool adds_bos_token : {false, true}) {
      for (std::size_t i = 0; i < chat_format_names.size(); ++i) {
        const detail::ChatLayout layout = detail::layout_of(
            {0, static_cast<ChatFormat>(i), adds_bos_token, needs_alternation}, outline, text.bos_token);
        const Json texts = render_each(conversations, [&](const auto& messages) {
          std::string whole;
          for (const auto& piece : detail::ConversationWriter(layout, messages, "").prompt())
            whole += piece.text;
          return whole;
        });
        rows.push_back({outline.digest(), chat_format_names[i], adds_bos_token, needs_alternation, texts});
      }
    }
  }
  return rows;
}

Json answer(LanguageModel& model, const Json& request) {
  model.text.chat_template = request["template"];
  const Conversations conversations = read_conversations(request["conversations"]);
  if (request.contains("rows")) return possible_rows(model.text, conversations);
  try {
    const ChatTemplate chat(model);
    return render_each(conversations, [&](const auto& messages) { return chat.encode(messages); });
  } catch (const ConfigError&) {
    return nullptr;
  }
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) try {
  if (argc != 2) throw tinylm::InputError("usage: tinylm-dump-chat MODEL < REQUESTS, one a line");
  tinylm::LanguageModel model = tinylm::load(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << tinylm::answer(model, nlohmann::json::parse(line)) << std::endl;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
