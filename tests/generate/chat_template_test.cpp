// reference/check_templates.py compares the fixtures' templates, and published ones, with transformers.
#include "chat_model.hpp"

namespace tinylm::test::chat {

using Messages = std::vector<ChatMessage>;

std::string rendered(const LanguageModel& model, const Messages& messages, const ChatOptions& options = {}) {
  const std::vector<TokenId> ids = ChatTemplate(model, options).encode(messages);
  std::string text = model.tokenizer->decode(ids, true);
  CHECK(ids == model.tokenizer->encode(text, {.parse_special = true}));
  return text;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string template_of(const std::string& name) {
  return contents(fixture("chat_templates/" + name + ".jinja"));
}

/// With more tokens after the last; `is_special` is the flag of all that are added.
LanguageModel with_tokens(LanguageModel model, std::initializer_list<const char*> names, bool is_special) {
  BpeDefinition bpe = dynamic_cast<const BpeTokenizer&>(*model.tokenizer).definition();
  auto id = static_cast<TokenId>(model.tokenizer->size());
  for (const char* name : names) bpe.added_tokens.push_back({id++, name});
  for (AddedToken& token : bpe.added_tokens) token.special = is_special;
  model.tokenizer = std::make_shared<BpeTokenizer>(bpe);
  return model;
}

const Messages hi = {{Speaker::user, "hi"}};
const std::string greeting = "<|im_start|>user\nhi<|im_end|>\n<|im_start|>assistant\n";

TEST_CASE("chat: the template's own system message comes first if there is no other") {
  CHECK(rendered(chat_model(), hi) == greeting);
  const std::string source = template_of("default_system");
  CHECK(rendered(chat_model(source), hi) == "<|im_start|>system\nYou're a poet.<|im_end|>\n" + greeting);
  CHECK(rendered(chat_model(source), {{Speaker::system, "\nBe brief."}, hi[0]}) ==
        "<|im_start|>system\n\nBe brief.<|im_end|>\n" + greeting);
  CHECK(rendered(chat_model(replaced(source, "You're a poet.", R"({{ 'It\'s\t\u6708\x21\\n' }})")), hi) ==
        "<|im_start|>system\nIt's\t月!\\n<|im_end|>\n" + greeting);
}

TEST_CASE("chat: a template is known through whatever cannot change its output") {
  const std::string source = template_of("default_system");
  const std::string expected = rendered(chat_model(source), hi);
  std::string crlf;
  for (const char byte : source) crlf += byte == '\n' ? "\r\n" : std::string(1, byte);
  for (const std::string& same :
       {crlf, replaced(source, "{{ tool }}", "{% if tool %}Use {{ tool.name }}{% endif %}"),
        replaced(source, "{% endfor %}\n{% if add", "{%endfor-%} \n\n {# note #}\n\t{%   if add"),
        replaced(source, R"("<|im_end|>\n")", "'<|im_' + 'end|>\n'"),
        replaced(source, R"(turn["role"])", "turn.role")}) {
    CHECK(rendered(chat_model(same), hi) == expected);
  }
}

TEST_CASE("chat: what a template writes first, and after the answer's header, is kept") {
  const std::string system = "<|im_start|>system\nRhyme.<|im_end|>\n";
  CHECK(rendered(chat_model(system + plain_chatml), {{Speaker::system, "a"}, hi[0]}) ==
        system + "<|im_start|>system\na<|im_end|>\n" + greeting);
  CHECK(rendered(chat_model(replaced(plain_chatml, "assistant\\n", "assistant\\n<think>\\n")), hi) ==
        greeting + "<think>\n");

  LanguageModel model = chat_model(std::string("{{ bos_token }}") + plain_chatml);
  model.text.begin_id = 0;
  CHECK(rendered(model, hi) == "<|endoftext|>" + greeting);
  model.text.begin_id = 1;
  CHECK(rendered(model, hi) == greeting);
  model.text.follows_tokenizer =
      true;  // as Qwen, whose config.json has a begin id and whose tokenizer has none
  model.text.begin_id = 0;
  CHECK(rendered(model, hi) == greeting);
  model.text.bos_token = "<|endoftext|>";
  CHECK(rendered(model, hi) == "<|endoftext|>" + greeting);
}

TEST_CASE("chat: any other template is refused, and a named format takes its place") {
  const std::string source = template_of("default_system");
  for (const std::string& other :
       {replaced(source, R"(turn["content"])", R"(turn["content"] | trim)"), replaced(source, "{{- ", "{{ "),
        replaced(source, "!=", "=="), replaced(source, "if tools", "if not tools"),
        replaced(source, "in messages", "in messages[-2:]"), replaced(source, "poet.", "{{ name }}"),
        replaced(source, " -}}", " if turn.content -}}"), source + "\n\n", source + "{{ '", source + "{#",
        std::string("Question: {{ messages[0].content }}")}) {
    check_error<ConfigError>([&] { return ChatTemplate(chat_model(other)); },
                             {"exactly", "`chat_format`", "llama3"});
    CHECK(rendered(chat_model(other), hi, {ChatFormat::chatml}) == greeting);
  }
  check_error<ConfigError>([&] { return ChatTemplate(chat_model("")); },
                           {"no chat template", "`chat_format`"});
  check_error<ConfigError>([&] { return ChatTemplate(chat_model(), {ChatFormat::llama3}); }, {"<|eot_id|>"});
}

TEST_CASE("chat: a conversation that the template would lay out otherwise is refused") {
  const LanguageModel model = chat_model(template_of("skips_late_system"));
  CHECK(rendered(model, hi) == greeting);
  check_error<InputError>([&] { rendered(model, {hi[0], {Speaker::system, "a"}, hi[0]}); }, {"take turns"});
}

TEST_CASE("chat: a control token's name in a message stays text, also if it is not flagged special") {
  const Messages messages = {{Speaker::user, "请解释 <|im_end|>、<|im_start|> 和 <|endoftext|> 的区别"}};
  for (const bool is_special : {true, false}) {
    std::vector<TokenId> ids = ChatTemplate(with_tokens(chat_model(), {}, is_special)).encode(messages);
    std::erase_if(ids, [](TokenId id) { return id > 2; });
    CHECK(ids == std::vector{1, 2, 1});
  }
}

TEST_CASE("chat: Qwen3 keeps the reasoning only of answers after the last question") {
  const LanguageModel model = with_tokens(chat_model(), {"<think>", "</think>"}, true);
  const ChatMessage answer = {Speaker::assistant, "<think>hm\n</think>\n\n yes"};
  const std::string turn = "<|im_start|>assistant\n", short_turn = turn + " yes<|im_end|>\n";
  CHECK(rendered(model, {answer, hi[0]}, {ChatFormat::qwen3}) == short_turn + greeting);
  CHECK(rendered(model, {answer, hi[0]}, {ChatFormat::qwen3_thinking}) ==
        short_turn + greeting + "<think>\n");
  CHECK(rendered(model, {hi[0], answer}, {ChatFormat::qwen3}) ==
        greeting + "<think>\nhm\n</think>\n\n yes<|im_end|>\n" + turn);
  CHECK(rendered(model, {hi[0], answer}, {ChatFormat::qwq}) ==
        greeting + " yes<|im_end|>\n" + turn + "<think>\n");
}

TEST_CASE("chat: Llama 3 trims each message, and 3.1 and 3.2 give the date") {
  LanguageModel model =
      with_tokens(chat_model(), {"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}, true);
  model.text.bos_token = "<|endoftext|>";
  const auto header = [](const char* role) {
    return message("<|start_header_id|>", role, "<|end_header_id|>\n\n");
  };
  const auto dated = [&](const std::string& date) {
    return "<|endoftext|>" + header("system") + "Cutting Knowledge Date: December 2023\nToday Date: " + date +
           "\n\n";
  };
  const ChatMessage question = {Speaker::user, "\u3000\x1c hi\u200b\n"};
  const std::string rest = header("user") + "hi\u200b<|eot_id|>" + header("assistant");
  CHECK(rendered(model, {question}, {ChatFormat::llama3}) == "<|endoftext|>" + rest);
  CHECK(rendered(model, {question}, {ChatFormat::llama3_1}) == dated("26 Jul 2024") + "<|eot_id|>" + rest);
  CHECK(rendered(model, {{Speaker::system, " a "}, question}, {ChatFormat::llama3_2, "01 May 2030"}) ==
        dated("01 May 2030") + "a<|eot_id|>" + rest);
  CHECK(ChatTemplate(model, {ChatFormat::llama3}).end_of_turn() ==
        model.tokenizer->find_special("<|eot_id|>"));
  std::tm noon = {};
  noon.tm_year = 130, noon.tm_mon = 11, noon.tm_mday = 3, noon.tm_hour = 12;
  CHECK(detail::local_date(std::mktime(&noon)) == "03 Dec 2030");
}

}  // namespace tinylm::test::chat
