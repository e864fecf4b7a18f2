// tinylm-serve in a process that may have little memory, few threads or few descriptors.
#include <list>

#include "server_process.hpp"

// A sanitizer or an emulator reserves more addresses than these limits would grant.
#if !defined(TINYLM_INSTRUMENTED)
namespace tinylm::test::server {

/// Its KV cache takes 2 MB a page, and 8 MB for the whole context.
LanguageModel model_with_large_caches() {
  return generation::random_model({.width = 8, .heads = 8, .layers = 8, .context = 256, .head_size = 64});
}

/// No two share a cache.
Json long_request(int number) {
  return {{"prompt", std::string(250, 'a')}, {"max_tokens", 2}, {"seed", 1}, {"user", message(number)}};
}

std::list<RawClient> idle_clients(const Server& server, int count) {
  std::list<RawClient> clients;
  for (int i = 0; i < count; ++i) clients.emplace_back(server, "");
  return clients;
}

TEST_CASE("server: the caches' budget fits the process, whatever --cache-mb says") {
  const Server server(model_with_large_caches(), "--threads 1 --cache-mb 4000", "", "-v 200000");
  const std::string log = server.log();
  const double budget = std::stod(log.substr(log.find("up to ") + 6)) * (1 << 20);
  CHECK((budget > 16e6 && budget < 100e6));
  for (int i = 0; i < 30; ++i) CHECK(server.post(long_request(i)).status == 200);
  CHECK(server.metric("tinylm_cache_bytes") <= budget);
  CHECK(server.post(long_request(29)).json()["usage"]["prompt_tokens_details"]["cached_tokens"] == 249);
}

TEST_CASE("server: when memory runs out all the same, caches give way and the texts are the same") {
  const Server server(model_with_large_caches(), "--threads 1", "", "-v 4000000");
  const Json expected = server.post(long_request(0)).json()["choices"];
  server.leave_addresses(60 << 20);
  for (int i = 1; i < 12; ++i) CHECK(server.post(long_request(i)).json()["choices"] == expected);

  Json many = long_request(12);  // together, they need more than there is
  many["prompt"] = Json::array();
  for (const char letter : std::string("abcdefg")) many["prompt"].push_back(std::string(250, letter));
  const Reply reply = server.post(many);
  REQUIRE_MESSAGE(reply.status == 200, reply.body);
  CHECK(reply.json()["choices"][0] == expected[0]);
}

TEST_CASE("server: idle connections do not use up the addresses") {
  const Server server(generation::random_model({.width = 8}), "--threads 1 --client-timeout 1000", "",
                      "-v 400000");
  std::list<RawClient> idle = idle_clients(server, 200);
  CHECK(server.post(short_request).status == 200);
  idle.front().send(RawClient::request(short_request));
  CHECK(idle.front().read_until("usage").starts_with("HTTP/1.1 200"));

  // Stacks are small here, and these would be matched by recursion.
  const std::string digits(8000, '1');
  server.get("/v1/models/" + digits).check_refusal(404, {});
  server.get("/v1/models/" + digits.substr(0, 280)).check_refusal(404, {"model_not_found"});
  server.post(short_request, ("/" + digits).c_str()).check_refusal(404, {});
  server.get("/health", {{"Range", "bytes=0-" + digits}}).check_refusal(400, {"too large"});
  CHECK(server.get("/health", {{"Range", "bytes=0-1"}, {"Cookie", digits}}).status == 200);
  const std::string nested = std::string(98, '[') + std::string(98, ']');
  server.post_text(completions, "{\"prompt\": " + nested + "}").check_refusal(400, {"prompt"});
}

TEST_CASE("server: when no more threads can start, idle connections give up theirs") {
  const Server server(generation::random_model({.width = 8}), "--threads 1 --client-timeout 1000", "",
                      "-s 8192");
  CHECK(server.post(short_request).status == 200);
  server.leave_addresses(40 << 20);
  const std::list<RawClient> idle = idle_clients(server, 30);
  CHECK(server.post(short_request).status == 200);
}

TEST_CASE("server: with few descriptors, the connection that is one too many gets a 503") {
  const Server server(generation::random_model({.width = 8}), "--client-timeout 1000", "", "-n 64");
  const std::list<RawClient> idle = idle_clients(server, 62);
  server.post(short_request).check_refusal(503, {"16 connections"});
}

}  // namespace tinylm::test::server
#endif
