// tinylm-serve: puts a model behind OpenAI's API.
#include <csignal>

#include "api.hpp"
#include "guard_files.hpp"
#include "model_flags.hpp"

namespace tinylm::serve {
namespace {

/// An unset shell variable must not switch a guard off.
std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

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
  ChatOptions chat;

  explicit Flags(CLI::App& app) {
    model.add_to(app)->required();
    add_cache_flag(app, defaults.cache_format);
    app.add_option("--context", defaults.context, "Most tokens in a prompt and its output (0: the model's)");
    add_chat_format_flag(app, chat.chat_format);
    app.add_option("--name", name, "The model's name in the API (default: its folder's)");
    app.add_option("--stream-interval", api.stream_interval_seconds,
                   "Least seconds between a stream's writes");
    app.add_flag("--quiet", api.quiet, "Log no line for each request");

    app.option_defaults()->group("Access");
    app.add_option("--host", access.host, "Address to listen on; any but loopback needs an API key");
    app.add_option("--port", port, "Port (0: any free one)")->check(CLI::Range(0, 65535));
    app.add_option("--api-key-file", api_key_file, "File that holds the API key (default: $TINYLM_API_KEY)")
        ->check(refuse_empty);
    app.add_flag("--allow-no-key", access.allow_no_key, "Serve other machines without an API key");
    add_list(app, "--allow-host", access.allowed_hosts,
             "A name of this server, for Host and Origin; may be repeated")
        ->allow_extra_args(false);
    app.add_option("--blocklist", blocklist_file,
                   "File of phrases, one a line, barred from prompts and output")
        ->check(refuse_empty);

    app.option_defaults()->group("Limits");
    app.add_option("--max-batch", scheduler.batch.max_sequences, "Texts that are written together");
    app.add_option("--max-waiting", scheduler.max_waiting, "Requests that may wait for a place in the batch");
    app.add_option("--prefill-tokens", scheduler.batch.prefill_rows, "Prompt tokens in one step");
    app.add_option("--cache-mb", cache_megabytes, "Most memory for all KV caches")
        ->check(CLI::Range(1, 1 << 30));
    app.add_option("--timeout", scheduler.timeout_seconds, "Seconds for a request, its wait included");
    app.add_option("--max-body-bytes", http.max_body_bytes, "Size of a request's body");
    app.add_option("--max-connections", http.max_connections, "Open connections");
    app.add_option("--client-timeout", http.client_timeout_seconds,
                   "Seconds that a client may idle, or keep a request waiting");
  }
};

ServedModel load_model(const Flags& flags) {
  const std::string& folder = flags.model.folder;
  ServedModel served = {flags.model.load(), flags.name, ModelFolder(folder).fingerprint(), flags.defaults};
  if (served.name.empty()) {
    served.name =
        (std::filesystem::absolute(folder) / "").lexically_normal().parent_path().filename().string();
  }
  served.prepare_chat(flags.chat);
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
  share_one_heap_if_addresses_are_limited();
  flags.access.api_key = read_api_key(flags.api_key_file, flags.access.allow_no_key);
  const Access access(flags.access);
  flags.scheduler.batch.cache_bytes = flags.cache_megabytes << 20;
  if (!flags.blocklist_file.empty()) {
    flags.scheduler.blocklist = read_blocklist(flags.blocklist_file);
    const Index phrases = flags.scheduler.blocklist.size();
    std::cerr << "Blocklist: " << phrases << (phrases == 1 ? " phrase.\n" : " phrases.\n");
  }
  HttpServer server(flags.http);
  const std::string& host = flags.access.host;
  const int port = server.bind(host, flags.port);  // before the model, which may take long to load

  const ServedModel served = load_model(flags);
  Scheduler scheduler(served.model, flags.scheduler);
  Api api(served, scheduler, access, flags.api);
  api.add_routes_to(server);

  std::cerr << "KV caches: up to " << (scheduler.options().batch.cache_bytes >> 20) << " MB.\n";
  const Index context = scheduler.context_for(served.defaults);
  std::cerr << "Context: " << context << " tokens. Chat: " << (served.chat ? "ready" : served.why_no_chat)
            << ".\n";
  const bool is_ipv6 = host.contains(':');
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
