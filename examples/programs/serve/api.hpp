// The routes: each turns a request into a job, and the job's progress into a response.
#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "access.hpp"
#include "answer.hpp"
#include "call_checks.hpp"
#include "http_server.hpp"
#include "metrics.hpp"
#include "page.hpp"
#include "poem_chooser.hpp"
#include "turns.hpp"

namespace tinylm::serve {

struct ApiOptions {
  /// A stream's tokens are sent together this often, since each write takes a core from the model.
  double stream_interval_seconds = 0.03;
  bool quiet = false;
};

class Api {
 public:
  Api(const ServedModel& served, Scheduler& scheduler, const Access& access, const ApiOptions& options)
      : served_(served), scheduler_(scheduler), access_(access), options_(options) {
    check_fraction("stream-interval", options.stream_interval_seconds);
  }

  void add_routes_to(HttpServer& server) {
    using HttpRequest = httplib::Request;
    server.guard = [this](const HttpRequest& request) {
      access_.check_site(request.get_header_value("Host"), request.get_header_value("Origin"));
      const bool is_public = request.path == "/" || request.path == "/health";
      if (!is_public) access_.check_key(request.get_header_value("Authorization"));
    };
    server.on_answered = [this](const Exchange& exchange, int status) {
      record(exchange, exchange.late_status.value_or(status));
    };

    server.post("/v1/completions", [this](const std::string& body, Response& response) {
      respond(Endpoint::completions, body, response);
    });
    server.post("/v1/chat/completions", [this](const std::string& body, Response& response) {
      respond(Endpoint::chat, body, response);
    });
    server.get("/v1/models", [this](const HttpRequest&, Response& response) {
      set_json(response, {{"object", "list"}, {"data", Json::array({served_.to_json()})}});
    });
    server.get("/v1/models/(.+)", [this](const HttpRequest& request, Response& response) {
      served_.check_name(request.matches[1]);
      set_json(response, served_.to_json());
    });
    server.get("/health",
               [](const HttpRequest&, Response& response) { set_json(response, {{"status", "ok"}}); });
    server.get("/metrics", [this](const HttpRequest&, Response& response) {
      response.set_content(metrics_.text(scheduler_.stats(), served_.fingerprint),
                           "text/plain; version=0.0.4");
    });
    server.get("/", [](const HttpRequest&, Response& response) {
      response.set_header("Content-Security-Policy", page_policy);
      response.set_content(page, "text/html; charset=utf-8");
    });
  }

 private:
  using Response = httplib::Response;

  static void set_json(Response& response, const Json& json) {
    response.set_content(to_text(json), "application/json");
  }

  void respond(Endpoint endpoint, const std::string& body, Response& response) {
    try {
      generate(checked_call(endpoint, body), response);
    } catch (const std::bad_alloc&) {
      scheduler_.give_way();  // so that the client's retry finds room
      throw;
    }
  }

  /// A parsed body takes up to fifty times its size, so only a few are read at once.
  Call checked_call(Endpoint endpoint, const std::string& body) {
    const std::lock_guard turn(readers_);
    return read_checked_call(endpoint, body, served_, scheduler_);
  }

  void generate(Call call, Response& response) {
    poem_chooser_.choose(call);
    const std::shared_ptr<Job> job = scheduler_.submit(call.request);
    const auto answer = std::make_shared<Answer>(served_, std::move(call), scheduler_.options().blocklist);
    if (!answer->is_streamed()) {
      wait(*job, &Job::wait_until_done);
      response.body = answer->whole(take(*job));  // set_content would copy it
      return response.set_header("Content-Type", "application/json");
    }
    // The status waits for the first token, so that a failure before it is an ordinary HTTP error.
    wait(*job, &Job::wait_for_news);
    HttpServer::set_event_stream(
        response, [this, job, answer, first = take(*job)](std::size_t, httplib::DataSink& sink) {
          return stream(*job, *answer, first, sink);
        });
  }

  /// Returns whether the client got it all.
  bool stream(Job& job, Answer& answer, JobProgress progress, httplib::DataSink& sink) {
    // An empty write would end the response.
    const auto send = [&](const std::string& text) {
      return text.empty() || sink.write(text.data(), text.size());
    };
    try {
      while (true) {
        const bool is_done = progress.is_done;
        if (!send(answer.events(std::move(progress)))) return false;
        if (is_done) break;
        job.wait_until_done(Seconds(options_.stream_interval_seconds));
        wait(job, &Job::wait_for_news);
        progress = take(job);
      }
    } catch (const std::exception&) {
      const ApiError error = ApiError::from(std::current_exception());
      HttpServer::exchange().late_status = error.status();
      if (!send(event(JsonText(error.to_json())))) return false;
    }
    sink.done();
    return true;
  }

  /// Throws if the client leaves meanwhile. That lets go of the job, which stops it.
  static void wait(Job& job, bool (Job::*has_come)(Seconds)) {
    constexpr std::chrono::milliseconds between_looks{50};
    for (bool is_there = false; !is_there;) {
      is_there = (job.*has_come)(between_looks);
      if (HttpServer::exchange().connection.client_has_left()) throw ApiError(499, "the client has left");
    }
  }

  /// A failure is copied while the job still holds it, since ThreadSanitizer cannot see its count of owners.
  JobProgress take(Job& job) {
    try {
      JobProgress progress = job.take();
      if (progress.is_done) {
        metrics_.add_generation(HttpServer::exchange().clock.seconds(), progress.first_token_seconds);
      }
      return progress;
    } catch (const std::exception&) {
      metrics_.add_generation(HttpServer::exchange().clock.seconds(), std::nullopt);
      throw ApiError::from(std::current_exception());
    }
  }

  /// The log holds nothing that a client wrote or was sent.
  void record(const Exchange& exchange, int status) {
    metrics_.add_response(status);
    if (options_.quiet) return;
    std::fprintf(stderr, "%s %d %.1f ms\n", exchange.route.c_str(), status, 1000 * exchange.clock.seconds());
  }

  const ServedModel& served_;
  Scheduler& scheduler_;
  const Access& access_;
  const ApiOptions options_;
  Metrics metrics_;
  Turns readers_{4};
  PoemChooser poem_chooser_{scheduler_.options()};
};

}  // namespace tinylm::serve
