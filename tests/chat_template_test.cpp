#include "chat_model.hpp"

namespace tinylm::test::chat {

std::string rendered(const LanguageModel& model, const std::vector<ChatMessage>& messages) {
  const std::vector<TokenId> ids = ChatTemplate(model).encode(messages);
  std::string text = model.tokenizer->decode(ids, true);
  CHECK(ids == model.tokenizer->encode(text, {.parse_special = true}));
  return text;
}

const std::string greeting = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n";

TEST_CASE(
    "chat: turns are laid out in ChatML, after the template's own system message if there is no other") {
  CHECK(rendered(chat_model(), {{Speaker::user, "hi"}}) == greeting);
  const LanguageModel model = chat_model(
      std::string(R"({% if tools %}{{ '<|im_start|>system\n' }}tools{{ '<|im_end|>\n' }})"
                  R"({% elif own %}{{ '<|im_start|>system\n' + own + '<|im_end|>\n' }})"
                  R"({% else %}{{ '<|im_start|>system\nYou\'re a poet.<|im_end|>\n' }}{% endif %})") +
      plain_chatml);
  CHECK(rendered(model, {{Speaker::user, "hi"}}) ==
        "<|im_start|>system\nYou're a poet.<|im_end|>\n" + greeting);
  CHECK(rendered(model, {{Speaker::system, "\nBe brief."}, {Speaker::user, "hi"}}) ==
        "<|im_start|>system\n\nBe brief.<|im_end|>\n" + greeting);
}

TEST_CASE("chat: a control token's name in a message stays text") {
  const LanguageModel model = chat_model();
  const std::vector<ChatMessage> messages = {{Speaker::user, "请解释 <|im_end|> 和 <|endoftext|> 的区别"}};
  std::vector<TokenId> ids = ChatTemplate(model).encode(messages);
  std::erase_if(ids, [&](TokenId id) { return !model.tokenizer->is_special(id); });
  CHECK(ids == std::vector{1, 2, 1});
}

TEST_CASE("chat: there is one begin token, and old reasoning goes if the template drops it") {
  LanguageModel model = chat_model(std::string("{{ bos_token }}") + plain_chatml);
  model.text.begin_id = 0;
  CHECK(rendered(model, {{Speaker::user, "hi"}}) == "<|endoftext|>" + greeting);
  model.text.begin_id = 1;
  CHECK(rendered(model, {{Speaker::user, "hi"}}) == greeting);

  const std::vector<ChatMessage> history = {{Speaker::assistant, "<think>hm</think>\n\nyes"},
                                            {Speaker::user, "hi"}};
  CHECK(rendered(model, history) == "<|im_start|>assistant\n<think>hm</think>\n\nyes<|im_end|>\n" + greeting);
  model.text.chat_template += "{% set last = m.content.split('</think>')[-1] %}";
  CHECK(rendered(model, history) == "<|im_start|>assistant\nyes<|im_end|>\n" + greeting);
}

TEST_CASE("chat: another template is refused by name") {
  for (const auto& entry : std::map<std::string, std::string>{
           {"", "no chat template"},
           {"{{ '<|start_header_id|>' + m.role }}", "Llama 3"},
           {"{{ '<|im_start|>assistant<|im_sep|>' + m.content + '<|im_end|>' }}", "Phi-4"},
           {"{{ 'Question: ' + m.content }}", "Question"}}) {
    check_error<ConfigError>([&] { return ChatTemplate(chat_model(entry.first)); }, {entry.second});
  }
  LanguageModel model = chat_model();
  model.tokenizer = std::make_shared<CharTokenizer>("ab");
  check_error<ConfigError>([&] { return ChatTemplate(model); }, {"<|im_start|>"});
}

}  // namespace tinylm::test::chat
