// A request's body, from its bytes to the answer, without HTTP. No body may earn a 500.
#include "answer.hpp"
#include "call_checks.hpp"
#include "fuzz.hpp"
#include "tinylm/text/bpe_trainer.hpp"

namespace tinylm::fuzz {
namespace {

serve::ServedModel tiny_chat_model() {
  const std::array<std::string_view, 1> text = {"system\n user\n assistant\n春眠不觉晓，处处闻啼鸟。"};
  BpeDefinition vocabulary = train_bpe(text, 310).definition();
  for (TokenId id = 0; const char* name : {"<|endoftext|>", "<|im_start|>", "<|im_end|>"}) {
    vocabulary.tokens[id] = vocabulary.added_tokens[id].content = name;
    ++id;
  }
  const auto tokenizer = std::make_shared<BpeTokenizer>(vocabulary);
  const ModelOptions shape = {.vocab_size = tokenizer->size(), .width = 4, .heads = 1, .layers = 1};
  const TextFormat format = {.end_ids = {0}};
  serve::ServedModel served = {{Transformer<float>(shape, InitOptions{}), tokenizer, format}, "tiny", ""};
  served.prepare_chat({ChatFormat::chatml});
  require(served.chat.has_value(), "the model can chat");
  return served;
}

void answer(std::string_view body) {
  static const serve::ServedModel served = tiny_chat_model();
  static Scheduler scheduler(served.model, {.timeout_seconds = 0.02, .blocklist = Blocklist("鸟\nuser x")});
  const bool is_chat = body.contains("messages");
  serve::Call call = read_checked_call(is_chat ? serve::Endpoint::chat : serve::Endpoint::completions, body,
                                       served, scheduler);
  const JobProgress progress = scheduler.submit(call.request)->finish();
  serve::Answer answer(served, std::move(call), scheduler.options().blocklist);
  const std::string text = answer.is_streamed() ? answer.events(progress) : answer.whole(progress);
  require(answer.is_streamed() || serve::Json::accept(text), "an answer is JSON");
  require(!find_invalid_utf8(text), "an answer is valid UTF-8");
}

}  // namespace

void try_input(std::string_view input) {
  try {
    answer(input);
  } catch (const Error&) {
    const auto error = serve::ApiError::from(std::current_exception());
    require(error.status() != 500, error.what());
    serve::to_text(error.to_json());
  }
}

}  // namespace tinylm::fuzz
