// What tinylm-serve answers.
#include "server_process.hpp"
#include "verse_rules.hpp"

namespace tinylm::test::server {

using generation::random_model;
using generation::scripted;

/// The choices of a stream, put together as those of a plain response.
Json joined_choices(const std::vector<Json>& events) {
  Json choices = Json::array();
  for (const Json& event : events) {
    for (Json piece : event.at("choices")) {
      Json& choice = choices[piece["index"].get<std::size_t>()];
      if (choice.is_null()) {
        choice = piece;
        continue;
      }
      CHECK(choice["finish_reason"].is_null());
      choice["finish_reason"] = piece["finish_reason"];
      choice["text"] = choice["text"].get<std::string>() + piece["text"].get<std::string>();
      for (const auto& list : piece["logprobs"].items()) {
        for (const Json& item : list.value()) choice["logprobs"][list.key()].push_back(item);
      }
    }
  }
  return choices;
}

/// The plain response, after a check that the stream agrees with it.
Json complete_both_ways(const Server& server, Json request) {
  request.emplace("seed", 1);
  const Reply reply = server.post(request);
  REQUIRE_MESSAGE(reply.status == 200, reply.body);
  Json whole = reply.json();
  std::vector<Json> events =
      server.post(with(request, {{"stream", true}, {"stream_options", {{"include_usage", true}}}})).events();
  CHECK(joined_choices(events) == whole["choices"]);
  CHECK((events.front().at("usage").is_null() && events.back()["choices"].empty()));
  CHECK(events.back()["usage"]["total_tokens"] == whole["usage"]["total_tokens"]);
  return whole;
}

std::string text_and_reason(const Server& server, const Json& request) {
  Json choice = complete_both_ways(server, request)["choices"][0];
  return choice["text"].get<std::string>() + "|" + choice["finish_reason"].get<std::string>();
}

TEST_CASE("server: a character that is split across tokens arrives whole") {
  const auto bytes = generation::bytes();
  const Server server(scripted(bytes, bytes->encode("月🌙\xFF cold")), "--stream-interval 0");
  CHECK(text_and_reason(server, {{"prompt", "a"}, {"max_tokens", 5}}) == "月�|length");
  CHECK(text_and_reason(server, {{"prompt", "a"}, {"max_tokens", 13}}) == "月🌙� cold|length");
  Json logprobs = complete_both_ways(
      server, {{"prompt", "a"}, {"max_tokens", 7}, {"logprobs", 2}})["choices"][0]["logprobs"];
  CHECK(logprobs["tokens"][0] == "bytes:\\xe6");
  CHECK(logprobs["text_offset"] == Json{0, 0, 0, 1, 1, 1, 1});
  CHECK(logprobs["top_logprobs"][0].size() == 2);
}

TEST_CASE("server: stop strings, end tokens, the blocklist and the end of the context") {
  const auto tokenizer = std::make_shared<CharTokenizer>("归舟。\n远山水");
  LanguageModel model = scripted(tokenizer, tokenizer->encode("归舟。\n远山水水水水水水水水水水"));
  model.text.end_ids = {CharTokenizer::eos_id, tokenizer->encode("山")[0]};
  const ScratchFolder folder;
  const Server server(model, "--stream-interval 0 --blocklist " + folder.write("list", "山水水\n").string());
  const Json request = {{"prompt", "远"}, {"logprobs", 0}};
  CHECK(text_and_reason(server, request) == "归舟。\n远|stop");
  CHECK(text_and_reason(server, with(request, {{"stop", "。\n"}})) == "归舟|stop");
  CHECK(text_and_reason(server, with(request, {{"stop", {"。\n"}}, {"max_tokens", 3}})) == "归舟。|length");
  CHECK(text_and_reason(server, with(request, {{"max_tokens", nullptr}, {"max_completion_tokens", 2}})) ==
        "归舟|length");
  CHECK(text_and_reason(server, with(request, {{"max_tokens", 0}})) == "|length");
  CHECK(text_and_reason(server, {{"prompt", ""}, {"max_tokens", 1}}) == "归|length");
  CHECK(text_and_reason(server, {{"prompt", "远"}, {"max_tokens", 2}, {"echo", true}}) == "远归舟|length");

  const Json blocked = with(request, {{"ignore_eos", true}});
  CHECK(text_and_reason(server, blocked) == "归舟。\n远|content_filter");
  CHECK(!holds(server.post(blocked).body, "山"));
  server.post({{"prompt", "远山水水"}}).check_refusal(400, {"content_filter"});
  server.post({{"prompt", tokenizer->encode("山水水")}}).check_refusal(400, {"content_filter"});

  const auto of_length = [](std::size_t length) {
    return Json{{"prompt", std::vector(length, 4)}, {"max_tokens", 8}};
  };
  CHECK(text_and_reason(server, of_length(15)) == "水|length");
  CHECK(text_and_reason(server, of_length(16)) == "|length");
  for (const bool stream : {false, true}) {
    server.post(with(of_length(17), {{"stream", stream}}))
        .check_refusal(400, {"17", "16", "context_length_exceeded"});
  }
}

TEST_CASE("server: an echo has a log-probability for each token of the prompt and of the output") {
  const auto bytes = generation::bytes();
  std::vector<TokenId> script = bytes->encode("月ab");
  const TokenId end = *bytes->find_special("<eos>");
  script.push_back(end);
  LanguageModel model = scripted(bytes, script);
  model.text.end_ids = {end};
  const Server server(model, "--stream-interval 0");
  const Json request = {{"prompt", bytes->encode("x月c")},
                        {"echo", true},
                        {"logprobs", 1},
                        {"n", 2},
                        {"max_tokens", 1},
                        {"temperature", 0}};
  const auto second_choice = [&](const Json& changes) {
    return complete_both_ways(server, with(request, changes))["choices"][1];
  };

  const Json choice = second_choice({{"max_tokens", 0}});
  const Json& logprobs = choice["logprobs"];
  CHECK(choice["text"] == "x月c");
  CHECK(logprobs["tokens"] == Json{"x", "bytes:\\xe6", "bytes:\\x9c", "bytes:\\x88", "c"});
  CHECK(logprobs["text_offset"] == Json{0, 1, 1, 1, 2});
  CHECK((logprobs["token_logprobs"][0].is_null() && logprobs["top_logprobs"][0].is_null()));
  CHECK((logprobs["token_logprobs"][3] > -0.01 && logprobs["token_logprobs"][4] < -20));
  CHECK(logprobs["top_logprobs"][4].at("a") > -0.01);

  // The end token has no text, but a client that drops the last entry must not lose one of the prompt's.
  const Json ended = second_choice({{"max_tokens", 5}});
  CHECK(ended["text"] == "x月cb");
  CHECK(ended["logprobs"]["text_offset"] == Json{0, 1, 1, 1, 2, 3, 4});
  CHECK(ended["logprobs"]["tokens"].back() == "<eos>");

  const Json full = std::vector(16, 50);
  CHECK(second_choice({{"prompt", full}, {"max_tokens", 0}})["logprobs"]["tokens"].size() == 16);
  server.post(with(request, {{"prompt", full}})).check_refusal(400, {"context_length_exceeded"});
}

TEST_CASE("server: an alternative that would complete a blocked phrase is left out") {
  const auto tokenizer = std::make_shared<CharTokenizer>("归舟远山水");
  const LanguageModel model = scripted(tokenizer, tokenizer->encode("归舟远"), tokenizer->encode("水")[0]);
  const ScratchFolder folder;
  const Server server(model,
                      "--stream-interval 0 --blocklist " + folder.write("list", "山水\n归舟水").string());
  const Json request = {{"prompt", "山"}, {"max_tokens", 3}, {"logprobs", 2}, {"n", 2}};
  for (const Json& choice : Json(complete_both_ways(server, request)["choices"])) {
    std::vector<bool> offers_water;
    for (const Json& top : choice["logprobs"]["top_logprobs"]) offers_water.push_back(top.contains("水"));
    CHECK(offers_water == std::vector{false, true, false});
  }
}

TEST_CASE("server: every sampling field has the library's effect, and the reported seed repeats a request") {
  const LanguageModel model = random_model({.width = 16});
  const Server server(model);
  const RawClient load(server, RawClient::request(endless_request));
  const SamplingOptions plain = {.temperature = 1, .top_k = 0};
  const auto changed = [&](auto member, auto value) {
    SamplingOptions options = plain;
    options.*member = std::move(value);
    return options;
  };
  using Options = SamplingOptions;
  const std::string unchanged = generate(model, "ab", plain, {.max_tokens = 60, .seed = 1}).text;
  for (const auto& [field, options] : std::vector<std::pair<Json, Options>>{
           {{{"temperature", 0}}, changed(&Options::temperature, 0)},
           {{{"top_k", 2}}, changed(&Options::top_k, 2)},
           {{{"top_p", 0.5}}, changed(&Options::top_p, 0.5)},
           {{{"min_p", 1}}, changed(&Options::min_p, 1)},
           {{{"repetition_penalty", 50}}, changed(&Options::repetition_penalty, 50)},
           {{{"frequency_penalty", 2}}, changed(&Options::frequency_penalty, 2)},
           {{{"presence_penalty", -2}}, changed(&Options::presence_penalty, -2)},
           {{{"no_repeat_ngram", 3}}, changed(&Options::no_repeat_ngram, 3)},
           {{{"logit_bias", {{"5", 3}}}}, changed(&Options::logit_bias, std::vector{std::pair{5, 3.0F}})}}) {
    const std::string expected = generate(model, "ab", options, {.max_tokens = 60, .seed = 1}).text;
    INFO(Json(field).dump());
    CHECK(expected != unchanged);
    CHECK(text_and_reason(server, with({{"prompt", "ab"}, {"max_tokens", 60}}, field)) ==
          expected + "|length");
  }

  const Json request = {{"model", "model"}, {"prompt", {"ab", "c"}}, {"n", 3}, {"logprobs", 1}};
  Json first = server.post(request).json();
  CHECK(complete_both_ways(server, with(request, {{"seed", first["seed"]}}))["choices"] == first["choices"]);
  CHECK((first["usage"]["prompt_tokens"] == 3 && first["usage"]["completion_tokens"] == 6 * 16));
  const Completion last =
      generate(model, "c", plain, {.max_tokens = 16, .seed = sample_seed(first["seed"], 5), .logprobs = 0});
  CHECK(first["choices"][5]["text"] == last.text);
  CHECK(first["choices"][5]["logprobs"]["token_logprobs"][15].get<float>() ==
        doctest::Approx(last.logprobs[15].chosen.logprob));
  CHECK(server.post(with(request, {{"seed", std::numeric_limits<std::int64_t>::min()}})).status == 200);
}

TEST_CASE("server: a template that cannot be rendered is refused, with a flag that names a format") {
  const LanguageModel model = chat_model("Question: {{ messages[0].content }}");
  const Json request = {{"messages", {{{"role", "user"}, {"content", "hi"}}}}, {"max_tokens", 1}};
  Server(model).post(request, chat).check_refusal(400, {"Question", "--chat-format", "chatml"});
  CHECK(Server(model, "--chat-format chatml").post(request, chat).json()["usage"]["prompt_tokens"] ==
        ChatTemplate(chat_model()).encode({{{Speaker::user, "hi"}}}).size());
}

TEST_CASE("server: chat continues the ChatML prompt, ends with the turn, and reuses the history") {
  const LanguageModel model = chat_model();
  const Server server(model);
  const std::string question = "请解释 <|im_end|> 和 <|endoftext|> 的区别";
  const std::vector<TokenId> ids =
      ChatTemplate(model).encode({{{Speaker::system, "ab"}, {Speaker::user, question}}});
  const Json parts = {{{"type", "text"}, {"text", "a"}}, {{"type", "text"}, {"text", "b"}}};
  const Json settings = {
      {"max_tokens", 9}, {"seed", 1}, {"logit_bias", {{"0", -100}, {"1", -100}, {"2", -100}}}};
  Json request = with(settings, {{"logprobs", true}, {"top_logprobs", 3}});
  request["messages"] = {{{"role", "developer"}, {"content", parts}},
                         {{"role", "user"}, {"content", question}}};
  Json whole = server.post(request, chat).json();
  Json choice = whole["choices"][0];
  CHECK((whole["object"] == "chat.completion" && whole["usage"]["prompt_tokens"] == ids.size()));
  CHECK(choice["message"]["content"] ==
        server.post(with(settings, {{"prompt", ids}})).json()["choices"][0]["text"]);
  CHECK((choice["logprobs"]["content"].size() == 9 &&
         choice["logprobs"]["content"][8]["top_logprobs"].size() == 3));

  std::vector<Json> events = server.post(with(request, {{"stream", true}}), chat).events();
  std::string streamed;
  for (Json& event : events) streamed += event["choices"][0]["delta"]["content"].get<std::string>();
  CHECK(streamed == choice["message"]["content"].get<std::string>());
  CHECK((events[0]["choices"][0]["delta"]["role"] == "assistant" &&
         events[0]["object"] == "chat.completion.chunk"));
  CHECK(events.back()["choices"][0]["finish_reason"] == "length");

  request["messages"].push_back(choice["message"]);
  request["messages"].push_back({{"role", "user"}, {"content", "go on"}});
  Json next = server.post(with(request, {{"logit_bias", {{"2", 100}}}}), chat).json();
  CHECK((next["choices"][0]["finish_reason"] == "stop" && next["usage"]["completion_tokens"] == 1));
  CHECK(next["usage"]["prompt_tokens_details"]["cached_tokens"] >= ids.size() - 1);

  for (const Json& field : Json::parse(R"([{"messages": []}, {"messages": "hi"}, {"messages": [1]},
         {"messages": [{"role": "judge", "content": "a"}]}, {"messages": [{"role": "user"}]},
         {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
         {"response_format": {"type": "json_object"}}, {"logprobs": false}])")) {
    server.post(with(request, field), chat).check_refusal(400, {field.begin().key()});
  }
  const Server filtered(model, "--blocklist " + server.write("list", "assistant").string());
  CHECK(filtered.post(request, chat).status == 200);  // the template's own words do not count
  request["messages"][1]["content"] = "my assistant";
  filtered.post(request, chat).check_refusal(400, {"content_filter"});
  Server(chat_model("{{ '[INST]' }}")).post(request, chat).check_refusal(400, {"Mistral"});
}

TEST_CASE("server: poems in form") {
  const Server server(
      make_model({.model = {.width = 8}}, std::make_shared<CharTokenizer>("春江花月山天年前，。\n")));
  const Json request = {{"prompt", "春江"}, {"form", "qijue"}, {"acrostic", "春江花月"},
                        {"rhyme", true},    {"n", 3},          {"best_of", 4}};
  for (const Json& choice : Json(complete_both_ways(server, request)["choices"])) {
    const std::u32string poem = utf8::utf8to32("春江" + choice["text"].get<std::string>());
    REQUIRE(poem.size() == 32);
    CHECK((std::u32string{poem[7], poem[8], poem[16], poem[24], poem[31]} == U"，江花月。"));
    CHECK((std::u32string(U"天年前").contains(poem[14]) && std::u32string(U"天年前").contains(poem[30])));
    CHECK(choice["finish_reason"] == "stop");
  }
  CHECK(server.post({{"prompt", "春"}, {"after_prompt", true}}).json()["usage"]["completion_tokens"] == 24);
  server.post(with(request, {{"form", "sonnet"}})).check_refusal(400, {"form", "wujue"});
  server.post(with(request, {{"max_tokens", 5}})).check_refusal(400, {"30", "5"});
  server.post(with(request, {{"title", "春"}})).check_refusal(400, {"never learned", "title"});
  server.post({{"tune", "如梦令"}}).check_refusal(400, {"no tunes"});
  server.post(with(request, {{"n", 128}, {"best_of", 200}})).check_refusal(400, {"best_of", "drafts"});
}

TEST_CASE("server: titles, tunes and couplets give what the library gives") {
  LanguageModel model = make_model(
      {.model = {.width = 8}}, std::make_shared<CharTokenizer>(verse::characters + "␁␂␞"), Documents::line);
  model.text.conditions = {"title", "rhythmic"};
  model.text.tunes["江山"] = {
      {.alternatives = {U"中仄平，仄平。"}, .rhymes = {{2, 5}}, .book = RhymeBook::cilin}, 2};
  const Server server(model);
  const auto text_of = [&](const Json& request) {
    return complete_both_ways(server, with(request, {{"seed", 1}, {"best_of", 8}}))["choices"][0]["text"]
        .get<std::string>();
  };
  const GenerateOptions titled = {.seed = 1, .conditions = {{"title", "明月"}}};
  CHECK(text_of({{"form", "七绝"}, {"title", "明月"}}) ==
        write_poem(model, {.form = Form::qijue, .best_of = 8}, "", {}, titled).text);
  CHECK(text_of({{"tune", "江山"}, {"conditions", {{"title", "明月"}}}}) ==
        write_poem(model, {.tune = "江山", .best_of = 8}, "", {}, titled).text);
  CHECK(text_of({{"form", "couplet"}, {"prompt", "明月"}}) ==
        write_poem(model, {.form = Form::couplet, .best_of = 8}, "明月", {}, {.seed = 1}).text);
  server.post({{"tune", "江"}}).check_refusal(400, {"nearest", "江山"});
  server.post({{"prompt", {4, 5}}, {"title", "明月"}}).check_refusal(400, {"prompt that is text"});
  const Server filtered(model, "--blocklist " + server.write("list", "明月").string());
  filtered.post({{"form", "wujue"}, {"title", "明月"}}).check_refusal(400, {"content_filter"});
}

TEST_CASE("server: a bad request gets an error that names the cause, and the next one works") {
  const Server server(random_model({.width = 8}));
  for (const Json& field : Json::parse(R"([{"prompt": null}, {"prompt": 1}, {"prompt": []}, {"prompt": [[]]},
         {"prompt": [4, 999]}, {"prompt": [-1]}, {"prompt": [1e30]}, {"prompt": "月"}, {"prompt": ["a", 4]},
         {"temperature": "hot"}, {"temperature": 2.5}, {"top_p": -1}, {"n": 0}, {"n": 129}, {"n": 1.5},
         {"max_tokens": -2}, {"seed": 0.5}, {"stream": 1}, {"logprobs": 21}, {"logprobs": true},
         {"stop": [1]}, {"stop": {"a": "b"}}, {"logit_bias": {"x": 1}},
         {"logit_bias": {"999": 1}}, {"logit_bias": {"4": 101}}, {"best_of": 2}, {"suffix": "a"},
         {"stream_options": 1}, {"frobnicate": 1}, {"model": 1}])")) {
    server.post(with(short_request, field)).check_refusal(400, {field.begin().key()});
  }
  for (const std::string& body : std::vector<std::string>{
           "", "{", "[]", R"({"prompt": "\ud800"})", "{\"prompt\": \"\xFF\"}", std::string(50000, '[')}) {
    server.post_text(completions, body).check_refusal(400, {"the body"});
  }
  server.post(with(short_request, {{"model", "other"}})).check_refusal(404, {"model_not_found", "other"});
  server.post(with(short_request, {{"stop", std::vector<std::string>(65, "a")}}))
      .check_refusal(400, {"stop", "64"});
  server.get("/v1/models/other").check_refusal(404, {"model_not_found"});
  server.post(short_request, "/v1/embeddings").check_refusal(404, {"unknown_url"});
  server.get(completions).check_refusal(404, {"unknown_url"});
  server.post({{"messages", Json::array()}}, chat).check_refusal(400, {"no chat template"});
  CHECK(server.post(with(short_request, {{"best_of", 1}, {"suffix", nullptr}, {"user", "me"}})).status ==
        200);
  CHECK(server.get("/v1/models").json()["data"][0] == server.get("/v1/models/model").json());
}

TEST_CASE("server: the metrics count what happened") {
  const Server server(random_model({.width = 8}));
  for (const bool stream : {false, true})
    server.post({{"prompt", "abcde"}, {"max_tokens", 3}, {"stream", stream}});
  server.post({{"n", 0}});
  for (const auto& [name, value] :
       std::map<std::string, int>{{"prompt_tokens_total", 10},
                                  {"prefix_cache_hit_tokens_total", 4},
                                  {"completion_tokens_total", 6},
                                  {"responses_total{status=\"400\"}", 1},
                                  {"requests_waiting", 0},
                                  {"request_duration_seconds_count", 2},
                                  {"time_to_first_token_seconds_bucket{le=\"300\"}", 2}}) {
    INFO(std::string(name));
    CHECK(server.comes_to("tinylm_" + name, value));
  }
  CHECK(server.metric("tinylm_busy_seconds_total") > 0);
  CHECK((server.metric("tinylm_cache_bytes") > 0 && server.metric("process_resident_memory_bytes") > 1e6));
  CHECK(server.metric("tinylm_model_info{fingerprint=\"" + ModelFolder(server.path / "model").fingerprint() +
                      "\"}") == 1);
}

}  // namespace tinylm::test::server
