// Who may use the server.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api_error.hpp"
#include "sockets.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::serve {

struct AccessOptions {
  std::string host = "127.0.0.1";  // the address to listen on
  std::string api_key = {};
  bool allow_no_key = false;
  std::vector<std::string> allowed_hosts = {};  // such as the name of a proxy in front
};

class Access {
 public:
  explicit Access(AccessOptions options) : options_(std::move(options)) {
    for (std::string& allowed : options_.allowed_hosts) {
      if (allowed.ends_with('/')) allowed.pop_back();
      allowed = site_in(allowed).value_or(allowed);
    }
    if (is_loopback(options_.host) || !options_.api_key.empty() || options_.allow_no_key) return;
    throw ConfigError("--host ", options_.host, " lets other machines in: set TINYLM_API_KEY, or pass ",
                      "--api-key-file or --allow-no-key");
  }

  /// Any web page can make its visitor's browser call this machine. The browser then sends that page's
  /// `Origin`, or, if the page's own name was pointed here, that name as `Host`. No browser leaves
  /// `Host` out, but a client of HTTP/1.0 may. A proxy may rewrite it, and pass `Origin` on.
  void check_site(const std::string& host, const std::string& origin) const {
    if (is_loopback(options_.host) && !host.empty() && !is_loopback(name_in(host)) && !is_allowed(host)) {
      throw ApiError(403, "the Host header does not name this machine; see --allow-host", "foreign_host");
    }
    const std::optional<std::string> site = site_in(origin);
    if (origin.empty() || (site && (is_same_name(*site, host) || is_allowed(*site)))) return;
    throw ApiError(403, "the Origin header names another site; see --allow-host", "foreign_origin");
  }

  void check_key(const std::string& authorization) const {
    constexpr std::string_view scheme = "Bearer ";
    if (options_.api_key.empty()) return;
    const bool is_bearer = is_same_name(authorization.substr(0, scheme.size()), scheme);
    if (is_bearer && is_the_key(authorization.substr(scheme.size()))) return;
    throw ApiError(401, "the API key is missing or wrong; send 'Authorization: Bearer KEY'",
                   "invalid_api_key");
  }

 private:
  static bool is_same_name(std::string_view a, std::string_view b) {
    return ascii_lower_case(a) == ascii_lower_case(b);
  }

  static bool is_loopback(const std::string& name) {
    return is_loopback_address(name) || name == "::1" || is_same_name(name, "localhost");
  }

  /// Without the port, which a tunnel may change, and the brackets around an IPv6 address.
  static std::string name_in(const std::string& host) {
    return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  }

  /// The name and port after a web address's scheme.
  static std::optional<std::string> site_in(const std::string& address) {
    for (const std::string_view scheme : {"http://", "https://"}) {
      if (address.starts_with(scheme)) return address.substr(scheme.size());
    }
    return std::nullopt;
  }

  /// A name that was allowed without a port is allowed with any.
  bool is_allowed(const std::string& site) const {
    return std::ranges::any_of(options_.allowed_hosts, [&](const std::string& allowed) {
      return is_same_name(site, allowed) || is_same_name(name_in(site), allowed);
    });
  }

  /// Its time does not tell how much of a guess is right.
  bool is_the_key(const std::string& guess) const {
    const std::string& key = options_.api_key;
    std::size_t difference = guess.size() ^ key.size();
    for (std::size_t i = 0; i < guess.size(); ++i) {
      difference |= static_cast<unsigned char>(guess[i] ^ key[i % key.size()]);
    }
    return difference == 0;
  }

  AccessOptions options_;
};

}  // namespace tinylm::serve
