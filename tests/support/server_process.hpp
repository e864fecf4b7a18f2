// The real tinylm-serve on a free port of the loopback interface, and clients for it.
#pragma once

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "chat_model.hpp"
#include "serve/sockets.hpp"
#include "small_models.hpp"

namespace tinylm::test::server {

using Json = nlohmann::json;

inline constexpr const char* completions = "/v1/completions";
inline constexpr const char* chat = "/v1/chat/completions";

/// The time allowed is only there so that a failure is no hang.
template <class Condition>
bool eventually(const Condition& condition) {
  for (const Stopwatch clock; !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (clock.seconds() > 30) return false;
  }
  return true;
}

inline bool holds(std::string_view text, std::string_view part) { return text.contains(part); }

struct Reply : httplib::Response {
  Json json() const { return Json::parse(body); }

  /// The objects of a stream, without the [DONE] that ends one that has not failed.
  std::vector<Json> events() const {
    CHECK(get_header_value("Content-Type") == "text/event-stream");
    std::vector<Json> list;
    for (std::string rest = body; rest != "data: [DONE]\n\n"; rest.erase(0, rest.find("\n\n") + 2)) {
      REQUIRE(rest.starts_with("data: "));
      list.push_back(Json::parse(rest.substr(6, rest.find("\n\n") - 6)));
      if (list.back().contains("error")) break;
    }
    return list;
  }

  void check_refusal(int expected_status, std::initializer_list<std::string_view> words) const {
    CHECK_MESSAGE(status == expected_status, body);
    const Json error = json().at("error");
    CHECK((error.size() == 4 && error.at("message").is_string() && error.at("type").is_string()));
    CHECK((error.contains("param") && error.contains("code")));
    CHECK(has_header("Retry-After") == (status == 503));
    for (const std::string_view word : words) CHECK_MESSAGE(holds(body, word), body);
  }
};

class Server : public ScratchFolder {
 public:
  /// Serves `model` under the name "model". `environment` holds assignments for the shell, and `limit` the
  /// arguments of its `ulimit`.
  explicit Server(const LanguageModel& model, const std::string& flags = "",
                  const std::string& environment = "", const std::string& limit = "") {
    save(model, path / "model");
    std::string shell = "sh", dash_c = "-c";
    std::string command =
        message(limit.empty() ? "" : "ulimit " + limit + " && ", "cd '", path.string(),
                "' && exec env -u TINYLM_API_KEY ", environment, " '", TINYLM_PROGRAMS,
                "/tinylm-serve' model/ ", holds(flags, "--port") ? "" : "--port 0 ", flags, " >out 2>log");
    const std::array<char*, 4> words = {shell.data(), dash_c.data(), command.data(), nullptr};
    REQUIRE(posix_spawnp(&process_, words[0], nullptr, nullptr, words.data(), environ) == 0);
    REQUIRE(eventually([&] { return contents(path / "out").ends_with('\n') || has_exited(); }));
    const std::string greeting = contents(path / "out");
    if (!greeting.empty()) port = std::stoi(greeting.substr(greeting.rfind(':') + 1));
  }

  ~Server() {
    if (has_exited() && port == 0) return;
    terminate();
    CHECK_MESSAGE(exit_code() == 0, log());
  }

  void terminate() {
    if (!std::exchange(is_terminated_, true) && !has_exited()) kill(process_, SIGTERM);
  }

  /// Waits for the end.
  int exit_code() {
    if (!eventually([&] { return has_exited(); })) kill(process_, SIGKILL);
    return status_ && WIFEXITED(*status_) ? WEXITSTATUS(*status_) : -1;
  }

  std::string log() const { return contents(path / "log"); }
  std::filesystem::path proc(const char* entry) const { return message("/proc/", process_, '/', entry); }

  /// From now on it can take only this many more.
  void leave_addresses(rlim_t bytes) const {
    const std::string status = contents(proc("status"));
    const rlim_t total = std::stoull(status.substr(status.find("VmSize:") + 7)) * 1024 + bytes;
    const rlimit limit = {total, total};
    REQUIRE(prlimit(process_, RLIMIT_AS, &limit, nullptr) == 0);
  }

  httplib::Client client() const {
    httplib::Client client("127.0.0.1", port);
    client.set_read_timeout(60);
    client.set_tcp_nodelay(true);
    return client;
  }

  /// Its status is -1 if there was no answer.
  static Reply reply_of(const httplib::Result& result) { return result ? Reply{*result} : Reply{}; }

  Reply get(const std::string& route, const httplib::Headers& headers = {}) const {
    return reply_of(client().Get(route, headers));
  }

  Reply post_text(const std::string& route, const std::string& body,
                  const httplib::Headers& headers = {}) const {
    return reply_of(client().Post(route, headers, body, "application/json"));
  }

  Reply post(const Json& body, const char* route = completions) const {
    return post_text(route, body.dump());
  }

  double metric(const std::string& name) const {
    const std::string text = get("/metrics").body;
    const std::size_t line = text.find('\n' + name + ' ');
    return line == text.npos ? -1 : std::stod(text.substr(line + name.size() + 2));
  }

  bool comes_to(const std::string& name, double value) const {
    return eventually([&] { return metric(name) == value; });
  }

  int port = 0;

 private:
  bool has_exited() {
    if (int status = 0; !status_ && waitpid(process_, &status, WNOHANG) == process_) status_ = status;
    return status_.has_value();
  }

  pid_t process_ = 0;
  std::optional<int> status_;
  bool is_terminated_ = false;
};

/// A client that sends what it likes and reads when it likes. It hangs up when it is destroyed.
class RawClient {
 public:
  RawClient(const Server& server, const std::string& bytes) : connection_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address = {AF_INET, htons(server.port), {htonl(INADDR_LOOPBACK)}, {}};
    REQUIRE(connect(connection_.socket(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    send(bytes);
  }

  static std::string request(const Json& json) {
    const std::string body = json.dump();
    return message("POST ", completions, " HTTP/1.1\r\nHost: localhost\r\nContent-Length: ", body.size(),
                   "\r\n\r\n", body);
  }

  void send(const std::string& bytes) {
    ::send(connection_.socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  /// All that has come when `marker` has, or by default when the server closes.
  const std::string& read_until(std::string_view marker = "") {
    std::array<char, 4096> bytes{};
    connection_.allow_bytes(Index{1} << 30);
    while ((marker.empty() || !holds(received_, marker)) &&
           connection_.wait_for_request(30, serve::Alarm())) {
      const ssize_t count = connection_.read(bytes.data(), bytes.size());
      if (count <= 0) break;
      received_.append(bytes.data(), count);
    }
    return received_;
  }

 private:
  serve::Connection connection_;
  std::string received_;
};

inline Json with(Json json, const Json& more) {
  json.update(more);
  return json;
}

inline const Json short_request = {{"prompt", "a"}, {"max_tokens", 2}, {"ignore_eos", true}};
inline const Json endless_request = with(short_request, {{"max_tokens", 1e11}, {"slide", true}});

}  // namespace tinylm::test::server
