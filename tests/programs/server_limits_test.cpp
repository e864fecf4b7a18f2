// How tinylm-serve guards itself, and how it starts and ends.
#include <future>
#include <list>

#include "serve/access.hpp"
#include "server_process.hpp"

namespace tinylm::test::server {

LanguageModel smallest_model() { return generation::random_model({.width = 8, .heads = 1, .layers = 1}); }

const Json streamed = {{"stream", true}};

TEST_CASE("server: 64 requests may wait, the next gets a 503, and work stops for clients that leave") {
  const Server server(smallest_model(), "--max-batch 2");
  std::list<RawClient> clients;
  for (int i = 0; i < 66; ++i) {
    clients.emplace_back(server, RawClient::request(with(endless_request, {{"stream", i % 2 == 0}})));
    if (i == 0) CHECK(holds(clients.back().read_until("data: "), "data: "));
    if (i == 1) CHECK(server.comes_to("tinylm_requests_running", 2));
  }
  REQUIRE(server.comes_to("tinylm_requests_waiting", 64));
  server.post(short_request).check_refusal(503, {"queue"});
  server.post(with(short_request, streamed)).check_refusal(503, {"queue"});
  clients.erase(std::next(clients.begin(), 2), clients.end());
  CHECK(server.comes_to("tinylm_requests_waiting", 0));
  clients.pop_front();
  CHECK(server.post(short_request).status == 200);
  clients.clear();
  CHECK(server.comes_to("tinylm_requests_running", 0));
}

TEST_CASE("server: 64 clients get what they would get alone, while others stall or leave") {
  const LanguageModel model = generation::random_model({.width = 16, .context = 256});
  const Server server(model, "--max-batch 12 --max-waiting 80 --cache-mb 1");
  std::list<RawClient> others;
  for (int i = 0; i < 8; ++i)
    others.emplace_back(server, RawClient::request(with(endless_request, streamed)));
  const RawClient silent(server, "POST /v1/completions HTTP/1.1\r\n");
  std::vector<std::future<Reply>> replies(64);
  for (int i = 0; i < 64; ++i) {
    const Json request = {{"prompt", std::string(i + 1, 'b')}, {"seed", i}, {"max_tokens", 80}};
    replies[i] = std::async(std::launch::async, [&, request] { return server.post(request); });
    if (i % 16 == 15) others.pop_front();
  }
  for (int i = 0; i < 64; ++i) {
    const Completion alone = generate(model, std::string(i + 1, 'b'), {.temperature = 1, .top_k = 0},
                                      {.max_tokens = 80, .seed = i});
    CHECK(replies[i].get().json()["choices"][0]["text"] == alone.text);
  }
  CHECK(server.metric("tinylm_cache_bytes") <= 1 << 20);
}

TEST_CASE("server: a request's time is bounded, and so is a client's") {
  const Server server(smallest_model(), "--timeout 0.3 --client-timeout 0.3");
  RawClient slow(server, RawClient::request(short_request).substr(0, 75));
  RawClient idle(server, "");
  auto stream = std::async(std::launch::async, [&] { return server.post(with(endless_request, streamed)); });
  server.post(endless_request).check_refusal(408, {"0.3 s"});
  CHECK(stream.get().events().back()["error"]["code"] == "timeout");
  CHECK(slow.read_until().starts_with("HTTP/1.1 408"));
  CHECK(server.comes_to("tinylm_requests_running", 0));
  idle.read_until();
  idle.send(RawClient::request(short_request));
  CHECK(idle.read_until().empty());
}

TEST_CASE("server: the size of a request is bounded, however it is sent") {
  const Server server(smallest_model());
  const auto padded = [](std::size_t size) {
    return short_request.dump() + std::string(size - short_request.dump().size(), ' ');
  };
  CHECK(server.post_text(completions, padded(1 << 20)).status == 200);
  server.post_text(completions, padded((1 << 20) + 1)).check_refusal(413, {"1048576"});
  const std::string large = padded(3 << 20);
  const auto in_chunks = [&](std::size_t, httplib::DataSink& sink) {
    sink.write(large.data(), large.size());
    sink.done();
    return true;
  };
  Server::reply_of(server.client().Post(completions, in_chunks, "application/json")).check_refusal(413, {});
  httplib::Client compressing = server.client();
  compressing.set_compress(true);
  Server::reply_of(compressing.Post(completions, large, "application/json")).check_refusal(413, {});

  httplib::Headers many;
  for (int i = 0; i < 10; ++i) many.emplace("X-Filler", std::string(4000, 'x'));
  server.get("/health", many).check_refusal(400, {"too large"});
  CHECK(RawClient(server, "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .read_until("}}")
            .starts_with("HTTP/1.1 411"));
  CHECK(RawClient(server, "hello\r\n").read_until().starts_with("HTTP/1.1 400"));
}

TEST_CASE("server: a connection serves many requests, and those beyond the limit get a 503") {
  const Server server(smallest_model(), "--max-connections 1");
  {
    RawClient client(server, "");
    for (int seed = 0; seed < 8; ++seed)
      client.send(RawClient::request(with(short_request, {{"seed", seed}})));
    CHECK(holds(client.read_until("\"seed\":7"), "\"seed\":7"));
    server.post(short_request).check_refusal(503, {"connections"});
  }
  CHECK(eventually([&] { return server.get("/health").status == 200; }));
}

TEST_CASE("server: SIGTERM lets running and waiting requests finish, and takes no more") {
  Server server(smallest_model(), "--max-batch 1 --client-timeout 100");
  const RawClient idle(server, "");
  std::optional<RawClient> first(std::in_place, server, RawClient::request(with(endless_request, streamed)));
  REQUIRE(server.comes_to("tinylm_requests_running", 1));
  RawClient plain(server, RawClient::request(short_request));
  RawClient stream(server, RawClient::request(with(with(endless_request, streamed), {{"max_tokens", 500}})));
  REQUIRE(server.comes_to("tinylm_requests_waiting", 2));
  server.terminate();
  CHECK(eventually([&] { return server.get("/health").status == -1; }));
  first.reset();
  CHECK(holds(plain.read_until(), "\"completion_tokens\":2"));
  CHECK(stream.read_until().ends_with("data: [DONE]\n\n\r\n0\r\n\r\n"));
  CHECK(server.exit_code() == 0);
}

TEST_CASE("server: foreign sites are refused") {
  const Server server(smallest_model(),
                      "--allow-host poems.example --allow-host https://verse.example:8443/");
  for (const std::string host : {"localhost:9", "127.0.0.1", "[::1]:9", "Poems.example"}) {
    CHECK(server.get("/", {{"Host", host}, {"Origin", "http://" + host}}).status == 200);
  }
  for (const char* host : {"other.example", "localhost.example", "127.0.0.1.example:80"}) {
    server.get("/health", {{"Host", host}}).check_refusal(403, {"Host"});
  }
  for (const char* origin :
       {"https://poems.example", "http://poems.example:81", "https://verse.example:8443"}) {
    CHECK(server.get("/health", {{"Origin", origin}}).status == 200);  // a proxy has rewritten Host
  }
  for (const char* origin : {"https://poems.example.org", "https://verse.example", "http://other.example",
                             "http://127.0.0.1:1", "null"}) {
    server.post_text(completions, short_request.dump(), {{"Origin", origin}}).check_refusal(403, {"Origin"});
  }
  // The unread body of a refused request must not pass for the next request.
  const std::string body = RawClient::request(short_request);
  RawClient client(server, message("POST / HTTP/1.1\r\nHost: other.example\r\nContent-Length: ", body.size(),
                                   "\r\n\r\n", body));
  CHECK((client.read_until().starts_with("HTTP/1.1 403") && !holds(client.read_until(), "HTTP/1.1 200")));
}

TEST_CASE("server: an API key guards all but the page and /health, and the log holds no text") {
  const ScratchFolder folder;
  for (const auto& [flags, environment] : std::map<std::string, std::string>{
           {"", "TINYLM_API_KEY=sesame"},
           {"--api-key-file " + folder.write("key", "\xEF\xBB\xBFsesame\xC2\xA0\r\n").string(), ""}}) {
    Server server(smallest_model(), flags, environment);
    for (const char* wrong : {"", "Bearer sesam", "Bearer sesamesesame", "sesame"}) {
      server.get("/v1/models", {{"Authorization", wrong}}).check_refusal(401, {"invalid_api_key"});
    }
    server.get("/metrics").check_refusal(401, {});
    CHECK((server.get("/").status == 200 && server.get("/health").status == 200));
    const httplib::Headers key = {{"Authorization", "Bearer sesame"}};
    const std::string text =
        server.post_text(completions, R"({"prompt": "cabbage"})", key).json()["choices"][0]["text"];
    server.post_text(completions, R"({"prompt": "cabbage!"})", key).check_refusal(400, {});
    server.get("/v1/models/cabbage?sesame", key).check_refusal(404, {});
    server.terminate();
    CHECK(server.exit_code() == 0);
    const std::string log = server.log() + contents(server.path / "out");
    CHECK(holds(log, "POST /v1/completions 200"));
    CHECK((!holds(log, "cabbage") && !holds(log, "sesame") && !holds(log, text)));
  }
}

TEST_CASE("server: a blocklist that was joined from several files blocks every phrase") {
  const ScratchFolder folder;
  const auto list = folder.write("list", "\uFEFFab\r\n\uFEFFcd\uFEFFef\r\u3000gg\u00A0\r\nfa\x1A");
  const Server server(smallest_model(), "--blocklist " + list.string());
  CHECK(holds(server.log(), "Blocklist: 5 phrases"));
  for (const char* phrase : {"ab", "cd", "ef", "gg", "fa"}) {
    server.post({{"prompt", phrase}}).check_refusal(400, {"content_filter"});
  }
  CHECK(server.post({{"prompt", "ba"}}).status == 200);
}

TEST_CASE("server: a start that cannot work names its cause") {
  const Server first(smallest_model());
  const auto file = [&](const char* name, std::string_view bytes) {
    return first.write(name, bytes).string();
  };
  for (const auto& [flags, cause] : std::map<std::string, std::string>{
           {message("--port ", first.port), "in use"},
           {"--host 0.0.0.0", "TINYLM_API_KEY"},
           {"--api-key-file /dev/null", "one API key"},
           {"--api-key-file " + file("utf16", std::string("k\0e\0y\0", 6)), "NUL"},
           {"--api-key-file " + file("escape", "k%41"), "escape"},
           {"--api-key-file ''", "empty"},
           {"--blocklist ''", "empty"},
           {"--allow-host ''", "empty"},
           {"--blocklist " + file("blank", "\xEF\xBB\xBF \r\n"), "no phrase"},
           {"--blocklist nowhere", "nowhere"},
           {"--timeout 0", "timeout"}}) {
    Server server(smallest_model(), flags);
    REQUIRE(server.port == 0);
    CHECK(server.exit_code() == (flags.ends_with("''") ? 2 : 1));
    INFO(server.log());
    CHECK(holds(server.log(), cause));
  }
  CHECK(holds(Server(smallest_model(), "", "TINYLM_API_KEY=").log(), "TINYLM_API_KEY must hold one"));
  CHECK_NOTHROW(serve::Access({.host = "0.0.0.0", .api_key = "k"}).check_site("poems.example", ""));
  CHECK_NOTHROW(serve::Access({.host = "0.0.0.0", .allow_no_key = true}).check_key(""));
}

/// How often the server's threads have gone to sleep.
Index count_sleeps(const Server& server) {
  Index sleeps = 0;
  for (const auto& thread : std::filesystem::directory_iterator(server.proc("task"))) {
    const std::string status = contents(thread.path() / "status");
    sleeps += std::stol(status.substr(status.find(':', status.find("\nvoluntary_ctxt_switches")) + 1));
  }
  return sleeps;
}

TEST_CASE("server: no thread wakes while it is idle, even with a connection open") {
  const Server server(smallest_model());
  RawClient client(server, RawClient::request(short_request));
  client.read_until("usage");
  CHECK(eventually([&] {
    const Index before = count_sleeps(server);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return count_sleeps(server) == before;
  }));
}

TEST_CASE("server: memory and descriptors stay flat over 10,000 requests" * doctest::skip()) {
  const Server server(smallest_model(), "--quiet");
  const auto descriptors = [&] {
    return std::distance(std::filesystem::directory_iterator(server.proc("fd")), {});
  };
  const auto send = [&](int count) {
    for (int i = 0; i < count; i += 5) {
      RawClient(server, RawClient::request(with(endless_request, streamed))).read_until("data: ");
      REQUIRE(server.post({{"prompt", std::string(i % 100 + 1, 'a')}, {"n", 2}, {"logprobs", 2}}).status ==
              200);
      REQUIRE(server.post(with(short_request, streamed)).status == 200);
      REQUIRE(server.post({{"prompt", "?"}}).status == 400);
      REQUIRE(server.post(short_request, "/nowhere").status == 404);
    }
    REQUIRE(server.comes_to("tinylm_requests_running", 0));
    return server.metric("process_resident_memory_bytes") / (1 << 20);
  };
  const Index descriptors_before = descriptors();
  const double megabytes_before = send(1000);
  const double megabytes_after = send(10000);
  MESSAGE(megabytes_before, " MB, then ", megabytes_after, " MB; ", descriptors_before, " descriptors");
  CHECK(megabytes_after < megabytes_before + 2);
  CHECK(eventually([&] { return descriptors() == descriptors_before; }));
}

}  // namespace tinylm::test::server
