// cpp-httplib with a bound on everything, errors in OpenAI's shape, and an orderly end.
// docs/server.md lists the defaults that this replaces.
#pragma once

#include <atomic>
#include <cstring>
#include <functional>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "api_error.hpp"
#include "connection_threads.hpp"
#include "process_limits.hpp"

namespace tinylm::serve {

struct HttpOptions {
  Index max_connections = 256;
  Index max_body_bytes = 1 << 20;
  double client_timeout_seconds = 30;
};

/// One request and its response.
struct Exchange {
  Connection& connection;
  bool is_over_limit = false;  // of connections
  std::string route = "-";     // our own name for it, so it holds none of the client's text
  bool is_read = false;        // to its last byte, so that another request can follow
  bool is_http_1_0 = false;    // which has no chunks, and one request a connection
  Stopwatch clock = {};
  std::optional<int> late_status = {};  // of a failure after the head was sent
};

class HttpServer : private httplib::Server {
 public:
  using Request = httplib::Request;
  using Response = httplib::Response;
  using BodyHandler = std::function<void(const std::string& body, Response&)>;

  /// Sees each request before its body is read, and throws to refuse it.
  std::function<void(const Request&)> guard;
  std::function<void(const Exchange&, int status)> on_answered;

  explicit HttpServer(const HttpOptions& options) : options_(options) {
    check_count("max-connections", options.max_connections, 1, 900);  // cpp-httplib stops at descriptor 1024
    check_count("max-body-bytes", options.max_body_bytes, 1, 1 << 30);
    check_positive("client-timeout", options.client_timeout_seconds);
    options_.max_connections =
        std::clamp<Index>(most_sockets() - refusing_threads, 1, options.max_connections);
    new_task_queue = [this] {
      return new ConnectionThreads(options_.max_connections + refusing_threads, idle_alarm_);
    };
    set_tcp_nodelay(true);
    set_socket_options(reuse_address);
    set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}});
    set_pre_routing_handler([this](const Request& request, Response&) { return admit(request); });
    set_post_routing_handler([this](const Request&, Response& response) { announce_closing(response); });
    set_exception_handler([](const Request&, Response& response, const std::exception_ptr& failure) {
      set_error(response, ApiError::from(failure));
    });
    set_error_handler([](const Request&, Response& response) {
      if (response.body.empty()) set_error(response, explain(response.status));
    });
    set_logger(
        [this](const Request&, const Response& response) { on_answered(exchange(), response.status); });
  }

  /// The one that the calling thread is handling.
  static Exchange& exchange() { return *current_exchange; }

  static void set_event_stream(Response& response, httplib::ContentProviderWithoutLength provider) {
    constexpr const char* type = "text/event-stream";
    response.set_header("X-Accel-Buffering", "no");  // or nginx would hold the events back
    if (exchange().is_http_1_0) return response.set_content_provider(type, std::move(provider));
    response.set_chunked_content_provider(type, std::move(provider));
  }

  void get(const std::string& pattern, const Handler& handler) {
    Get(pattern, [=](const Request& request, Response& response) {
      exchange().route = "GET " + pattern;
      handler(request, response);
    });
  }

  void post(const std::string& path, const BodyHandler& handler) {
    post_paths_.insert(path);
    Post(path, [=, this](const Request& request, Response& response, const httplib::ContentReader& reader) {
      exchange().route = "POST " + path;
      handler(read_body(request, reader), response);
    });
  }

  /// Returns the port, which the system chooses if `port` is 0.
  int bind(const std::string& host, int port) {
    errno = 0;
    const int bound = port == 0 ? bind_to_any_port(host) : bind_to_port(host, port) ? port : -1;
    if (bound < 0 || !lengthen_backlog(svr_sock_)) {
      throw Error("cannot listen on ", host, " port ", port, ": ",
                  errno != 0 ? std::strerror(errno) : "no such host");
    }
    return bound;
  }

  /// Returns after `drain`, when the last request has its answer.
  void run() {
    shrink_stacks_if_addresses_are_limited();
    listen_after_bind();
    if (!is_draining_) throw Error("cannot accept connections any more");
  }

  /// Takes no more connections, and closes each when its request is answered. Safe in a signal handler.
  /// (cpp-httplib's own `stop` would cut streams short.)
  void drain() {
    if (is_draining_.exchange(true)) return;
    idle_alarm_.ring();
    stop_listening(svr_sock_);
  }

 private:
  static constexpr Index refusing_threads = 32;  // they answer the connections beyond the limit
  static constexpr Index max_head_bytes = 32 << 10;
  static constexpr std::size_t max_path_bytes = 300;  // routes are regular expressions, which recurse

  bool process_and_close_socket(socket_t socket) override {
    Connection connection(socket);
    const bool is_over_limit = ++connections_ > options_.max_connections;
    if (is_over_limit) --connections_;
    const double patience_seconds = is_over_limit ? 1 : std::min(options_.client_timeout_seconds, 1e6);
    try {
      while (connection.wait_for_request(patience_seconds, idle_alarm_) &&
             answer({connection, is_over_limit})) {
      }
    } catch (const std::bad_alloc&) {
      current_exchange = nullptr;  // with no memory even for an error, only this connection ends
    }
    if (!is_over_limit) --connections_;
    return true;
  }

  /// Returns whether another request may follow.
  bool answer(Exchange exchange) {
    current_exchange = &exchange;
    exchange.connection.allow_head(max_head_bytes);
    bool client_closes = false;
    const bool is_answered =
        process_request(exchange.connection, false, client_closes, [&](Request& request) {
          request.headers.erase("Accept-Encoding");  // compressing costs more time than it saves
          request.ranges.clear();
          exchange.is_http_1_0 = request.version == "HTTP/1.0";
          exchange.connection.allow_bytes(max_head_bytes +
                                          8 * options_.max_body_bytes);  // chunks add framing
        });
    if (is_answered && !exchange.is_read) exchange.connection.discard_the_rest();
    const bool goes_on = is_answered && !client_closes && can_go_on();
    current_exchange = nullptr;
    return goes_on;
  }

  bool can_go_on() const { return exchange().is_read && !exchange().is_http_1_0 && !is_draining_; }

  void announce_closing(Response& response) const {
    response.headers.erase("Keep-Alive");
    if (!can_go_on() && !response.has_header("Connection")) response.set_header("Connection", "close");
  }

  static bool has_body(const Request& request) {
    return request.has_header("Content-Length") || request.has_header("Transfer-Encoding");
  }

  HandlerResponse admit(const Request& request) const {
    if (exchange().is_over_limit) {
      throw BusyError("the server has its limit of ", options_.max_connections, " connections");
    }
    exchange().is_read = !has_body(request);
    guard(request);
    const bool is_get = request.method == "GET" || request.method == "HEAD";
    const bool may_have_route = is_get ? request.path.size() <= max_path_bytes
                                       : request.method == "POST" && post_paths_.contains(request.path);
    if (!may_have_route) throw explain(404);
    return HandlerResponse::Unhandled;
  }

  /// Counts the bytes as they come, since cpp-httplib's own limit misses a chunked or compressed body.
  std::string read_body(const Request& request, const httplib::ContentReader& reader) const {
    const auto limit = static_cast<std::size_t>(options_.max_body_bytes);
    if (!has_body(request)) throw ApiError(411, "the request needs a body and its Content-Length");
    if (request.is_multipart_form_data()) throw ApiError(415, "the body must be JSON, not a form");
    bool fits = std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10) <= limit;
    std::string body;
    exchange().is_read = fits && reader([&](const char* bytes, std::size_t count) {
                           return fits = body.append(bytes, count).size() <= limit;
                         });
    if (!fits) throw ApiError(413, message("the body is larger than ", limit, " bytes"), "request_too_large");
    if (!exchange().is_read) throw explain(400);
    return body;
  }

  /// For the failures that cpp-httplib finds.
  static ApiError explain(int status) {
    if (status == 404)
      return {404,
              "no such method and path; this server has /v1/completions, /v1/chat/completions and /v1/models",
              "unknown_url"};
    if (exchange().connection.has_timed_out()) return {408, "the request took too long to arrive", "timeout"};
    return {status, "the request is not valid HTTP, or its head is too large"};
  }

  static void set_error(Response& response, const ApiError& error) {
    response.status = error.status();
    response.set_content(to_text(error.to_json()), "application/json");
    if (error.status() == 401) response.set_header("WWW-Authenticate", "Bearer");
    if (error.status() == 408) response.set_header("X-Should-Retry", "false");  // OpenAI's clients would
    if (error.status() == 503) response.set_header("Retry-After", "1");
  }

  static inline thread_local Exchange* current_exchange = nullptr;

  HttpOptions options_;
  std::set<std::string> post_paths_;
  Alarm idle_alarm_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<Index> connections_ = 0;
};

}  // namespace tinylm::serve
