// tinylm-serve and what stock clients send.
#include "server_process.hpp"

namespace tinylm::test::server {

const Json greeting = {{"role", "user"}, {"content", "hello"}};
const Json short_chat = {{"messages", Json::array({greeting})},
                         {"max_tokens", 4},
                         {"seed", 1},
                         {"ignore_eos", true},
                         {"logprobs", true}};

Json accepted(const Server& server, const Json& request, const char* route = completions) {
  const Reply reply = server.post(request, route);
  REQUIRE_MESSAGE(reply.status == 200, reply.body);
  return reply.json();
}

TEST_CASE("server: fields that ask for nothing it lacks leave the answer as it is") {
  const Server server(chat_model());
  const Json plain = accepted(server, short_chat, chat)["choices"];
  for (const Json& fields : Json::parse(R"([
         {"tools": [{"type": "function", "function": {"name": "clock"}}], "parallel_tool_calls": false},
         {"tools": [{"type": "function"}], "tool_choice": "none"}, {"tools": [{}], "tool_choice": "auto"},
         {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": []}}},
         {"functions": [{"name": "clock"}], "function_call": "auto"},
         {"store": true, "metadata": {"a": "b"}, "service_tier": "flex", "reasoning_effort": "low"},
         {"stream": false, "stream_options": {"include_usage": true, "include_obfuscation": true}},
         {"stop": ["1?", "2?", "3?", "4?", "5?", "6?", ""]}, {"stop": ""}, {"stop": []},
         {"top_k": -1, "repeat_penalty": 1, "mirostat": 0, "keep_alive": "5m", "user": {"id": 7}},
         {"max_tokens": -1, "max_new_tokens": 4},
         {"messages": [{"role": "user", "name": "clerk", "content": "hello", "provider_specific_fields": {}}]},
         {"messages": [{"role": "user", "content": ["he", {"type": "text", "text": "llo", "cache_control": {}}]}]}])")) {
    INFO(fields.dump());
    CHECK(accepted(server, with(short_chat, fields), chat)["choices"] == plain);
  }
  for (const Json& field : Json::parse(R"([{"tool_choice": "required"}, {"function_call": {"name": "clock"}},
         {"tool_choice": {"type": "function", "function": {"name": "clock"}}}, {"mirostat": 2},
         {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required"}}},
         {"messages": [{"role": "assistant", "content": "a", "prefix": true}]}])")) {
    server.post(with(short_chat, field), chat).check_refusal(400, {field.begin().key()});
  }
}

TEST_CASE("server: tool calls and their results in a history are read as text") {
  const Server server(chat_model());
  const auto answer_to = [&](const char* messages) {
    return accepted(server, with(short_chat, {{"messages", Json::parse(messages)}}), chat)["choices"];
  };
  CHECK(
      answer_to(
          R"([{"role": "assistant", "content": null, "tool_calls": [{"id": "1", "function": {"name": "f"}}]},
                      {"role": "tool", "tool_call_id": "1", "content": "noon"}])") ==
      answer_to(
          R"([{"role": "assistant", "content": "{\"name\":\"f\"}"}, {"role": "user", "content": "noon"}])"));
}

TEST_CASE("server: a seed of -1 is a fresh one, and log-probabilities need no max_tokens") {
  const Server server(chat_model());
  const auto seed_for = [&](const Json& seed) {
    return accepted(server, with(short_request, {{"seed", seed}}))["seed"];
  };
  CHECK(seed_for(-1) != seed_for(-1));
  CHECK(seed_for(-2) == seed_for(-2));
  CHECK(seed_for(~std::uint64_t{0}) == ~std::uint64_t{0});

  const Json unbounded = with(short_chat, {{"max_tokens", nullptr}, {"top_logprobs", 20}, {"n", 16}});
  CHECK(accepted(server, unbounded, chat)["usage"]["completion_tokens"] > 16 * 200);
}

TEST_CASE("server: the room for log-probabilities ends a text, and bounds the prompts that are echoed") {
  const Server server(generation::random_model({.width = 8, .heads = 1, .layers = 1, .context = 256}));
  const Json request = with(
      endless_request, {{"prompt", std::string(193, 'a')}, {"logprobs", 20}, {"n", 128}, {"echo", true}});
  const std::string body = server.post(request).body;
  CHECK(holds(body, "\"completion_tokens\":256,"));  // 524,288 / 21 / 128 is 195 tokens for each choice
  server.post(with(request, {{"prompt", std::string(195, 'a')}})).check_refusal(400, {"logprobs", "524288"});
}

TEST_CASE("server: each choice of a chat stream first gets an empty chunk with its role, in order") {
  const Server server(chat_model());
  const std::vector<Json> events = server.post(with(short_chat, {{"n", 3}, {"stream", true}}), chat).events();
  for (std::size_t i = 0; i < events.size(); ++i) {
    const Json& choice = events[i].at("choices").at(0);
    CHECK(choice.at("delta").contains("role") == (i < 3));
    if (i >= 3) continue;
    CHECK(choice == Json{{"index", i},
                         {"delta", {{"role", "assistant"}, {"content", ""}}},
                         {"logprobs", nullptr},
                         {"finish_reason", nullptr}});
  }
}

TEST_CASE("server: a cache is shared only within one user, safety_identifier and prompt_cache_key") {
  const Server server(chat_model());
  for (const auto& [request, route] :
       {std::pair{with(short_request, {{"prompt", "0123456789"}}), completions}, {short_chat, chat}}) {
    for (const Json& scope : Json::parse(R"([{}, {"user": "a"}, {"user": "b"}, {"safety_identifier": "a"},
           {"prompt_cache_key": "a"}, {"user": "a", "prompt_cache_key": "b"}, {"user": "ab"}, {"cache_salt": "a"}])")) {
      INFO(scope.dump());
      const Json first = accepted(server, with(request, scope), route)["usage"];
      const Json second = accepted(server, with(request, scope), route)["usage"];
      CHECK(first["prompt_tokens_details"]["cached_tokens"] == 0);
      CHECK(second["prompt_tokens_details"]["cached_tokens"] == first["prompt_tokens"].get<int>() - 1);
    }
  }
  const Json unshared = accepted(server, with(short_chat, {{"cache_prompt", false}}), chat);
  CHECK(unshared["usage"]["prompt_tokens_details"]["cached_tokens"] == 0);
  server.post(with(short_request, {{"user", std::string(5000, 'a')}})).check_refusal(400, {"user", "4096"});
}

TEST_CASE("server: HTTP/1.0 needs no Host, and gets a stream without chunks") {
  const Server server(chat_model(), "--client-timeout 1000");
  for (const bool stream : {false, true}) {
    const std::string body = with(short_request, {{"stream", stream}}).dump();
    const std::string reply =
        RawClient(server, message("POST ", completions,
                                  " HTTP/1.0\r\nConnection: Keep-Alive\r\nContent-Length: ", body.size(),
                                  "\r\n\r\n", body))
            .read_until();
    INFO(reply);
    CHECK(
        (reply.starts_with("HTTP/1.1 200") && holds(reply, "Connection: close") && !holds(reply, "chunked")));
    CHECK(holds(reply, stream ? "\r\n\r\ndata: {" : "\r\n\r\n{"));
    CHECK(reply.ends_with(stream ? "data: [DONE]\n\n" : "}"));
  }
}

}  // namespace tinylm::test::server
