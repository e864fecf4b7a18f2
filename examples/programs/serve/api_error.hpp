// Every failure as an HTTP status and a body in OpenAI's shape.
#pragma once

#include <exception>
#include <new>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "tinylm/generate/scheduler.hpp"

namespace tinylm::serve {

using Json = nlohmann::json;

/// One line of valid UTF-8, whatever the strings hold.
inline std::string to_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

class ApiError : public Error {
 public:
  /// `param` is the request's field that is at fault.
  ApiError(int status, const std::string& text, std::string code = "", std::string param = "")
      : Error(text), status_(status), code_(std::move(code)), param_(std::move(param)) {}

  static ApiError from(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const ApiError& error) {
      return error;
    } catch (const BusyError& error) {
      return {503, error.what(), "server_busy"};
    } catch (const TimeoutError& error) {
      return {408, error.what(), "timeout"};
    } catch (const ConfigError& error) {
      return {400, error.what()};
    } catch (const InputError& error) {
      return {400, error.what()};
    } catch (const std::bad_alloc&) {
      return {503, "the server is out of memory", "server_busy"};
    } catch (const std::exception& error) {
      return {500, error.what()};
    }
  }

  int status() const { return status_; }

  Json to_json() const {
    const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    return {{"error",
             {{"message", what()},
              {"type", status_ < 500 ? "invalid_request_error" : "server_error"},
              {"param", or_null(param_)},
              {"code", or_null(code_)}}}};
  }

 private:
  int status_;
  std::string code_;
  std::string param_;
};

}  // namespace tinylm::serve
