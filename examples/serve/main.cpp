// tinylm-serve: puts a model behind OpenAI's API.
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "api.hpp"
#include "model_flags.hpp"

namespace tinylm::serve {
namespace {

struct Flags {
  ModelFlags model;
  std::string name;
  int port = 8080;
  std::string api_key_file;
  std::string blocklist_file;
  AccessOptions access;
  HttpOptions http;
  ApiOptions api;
  SchedulerOptions scheduler;
  Index cache_megabytes = scheduler.batch.cache_bytes >> 20;
  GenerateOptions defaults;

  explicit Flags(CLI::App& app) {
    model.add_to(app)->required();
    add_cache_flag(app, defaults.cache_format);
    app.add_option("--context", defaults.context, "Most tokens in a prompt and its output (0: the model's)");
    app.add_option("--name", name, "The model's name in the API (default: its folder's)");
    app.add_option("--stream-interval", api.stream_interval_seconds,
                   "Least seconds between a stream's writes");
    app.add_flag("--quiet", api.quiet, "Log no line for each request");

    app.option_defaults()->group("Access");
    app.add_option("--host", access.host, "Address to listen on; any but loopback needs an API key");
    app.add_option("--port", port, "Port (0: any free one)")->check(CLI::Range(0, 65535));
    app.add_option("--api-key-file", api_key_file, "File that holds the API key (default: $TINYLM_API_KEY)");
    app.add_flag("--allow-no-key", access.allow_no_key, "Serve other machines without an API key");
    app.add_option("--allow-host", access.allowed_hosts, "Another name for the Host header; may be repeated")
        ->allow_extra_args(false)
        ->default_str("");
    app.add_option("--blocklist", blocklist_file,
                   "File of phrases, one a line, barred from prompts and output");

    app.option_defaults()->group("Limits");
    app.add_option("--max-batch", scheduler.batch.max_sequences, "Texts that are written together");
    app.add_option("--max-waiting", scheduler.max_waiting, "Requests that may wait for a place in the batch");
    app.add_option("--prefill-tokens", scheduler.batch.prefill_rows, "Prompt tokens in one step");
    app.add_option("--cache-mb", cache_megabytes, "Memory for all KV caches")->check(CLI::Range(1, 1 << 30));
    app.add_option("--timeout", scheduler.timeout_seconds, "Seconds for a request, its wait included");
    app.add_option("--max-body-bytes", http.max_body_bytes, "Size of a request's body");
    app.add_option("--max-connections", http.max_connections, "Open connections");
    app.add_option("--client-timeout", http.client_timeout_seconds,
                   "Seconds that a client may idle, or keep a request waiting");
  }
};

/// Never from a flag, which other users could read in the list of processes.
std::string read_api_key(const std::string& file) {
  const char* variable = std::getenv("TINYLM_API_KEY");
  if (file.empty() && (variable == nullptr || *variable == '\0')) return "";
  std::istringstream words(file.empty() ? variable
                                        : std::string(without_byte_order_mark(read_small_file(file))));
  std::string key, more;
  if (!(words >> key) || words >> more) {
    throw ConfigError(file.empty() ? "TINYLM_API_KEY" : file, " must hold one API key, with no space in it");
  }
  return key;
}

ServedModel load_model(const Flags& flags) {
  const std::string& folder = flags.model.folder;
  ServedModel served = {flags.model.load(), flags.name, ModelFolder(folder).fingerprint(), flags.defaults};
  if (served.name.empty()) {
    served.name =
        (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().filename().string();
  }
  served.prepare_chat();
  return served;
}

/// The first SIGTERM or Ctrl-C drains the server, and a second ends the process at once.
void run_until_signal(HttpServer& server, const std::string& greeting) {
  static std::atomic<HttpServer*> running;
  static constexpr auto handle_signals = [](void (*handler)(int)) {
    for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, handler);
  };
  running = &server;
  handle_signals([](int) {
    handle_signals(SIG_DFL);
    running.load()->drain();
  });
  std::cout << greeting << std::endl;
  server.run();
}

Json run(Flags flags) {
  flags.access.api_key = read_api_key(flags.api_key_file);
  const Access access(flags.access);
  flags.scheduler.batch.cache_bytes = flags.cache_megabytes << 20;
  if (const std::string& file = flags.blocklist_file; !file.empty()) {
    flags.scheduler.blocklist = naming_file(file, [&] { return Blocklist(read_small_file(file)); });
  }
  HttpServer server(flags.http);
  const std::string& host = flags.access.host;
  const int port = server.bind(host, flags.port);  // before the model, which may take long to load

  const ServedModel served = load_model(flags);
  Scheduler scheduler(served.model, flags.scheduler);
  Api api(served, scheduler, access, flags.api);
  api.add_routes_to(server);

  const Index context = scheduler.context_for(served.defaults);
  std::cerr << "Context: " << context << " tokens. Chat: " << (served.chat ? "ChatML" : served.why_no_chat)
            << ".\n";
  const bool is_ipv6 = host.find(':') != std::string::npos;
  run_until_signal(
      server, message("Serving ", served.name, " at http://", is_ipv6 ? "[" + host + "]" : host, ':', port));

  const Usage total = scheduler.stats().total;
  return {{"prompt_tokens", total.prompt_tokens}, {"completion_tokens", total.completion_tokens}};
}

}  // namespace
}  // namespace tinylm::serve

int main(int argc, char** argv) {
  tinylm::Program program("tinylm-serve", "Serves a model to OpenAI's clients.");
  tinylm::serve::Flags flags(program);
  return program.run(argc, argv, [&] { return tinylm::serve::run(flags); });
}
