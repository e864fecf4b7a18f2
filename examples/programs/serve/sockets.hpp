// Every socket call that the server makes beside cpp-httplib's.
#pragma once

#include <arpa/inet.h>
#include <httplib.h>
#include <poll.h>
#include <sys/eventfd.h>
#undef _res  // from <resolv.h>; Eigen has variables of that name

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

#include "tinylm/core/parts/numbers.hpp"
#include "tinylm/core/parts/stopwatch.hpp"
#include "tinylm/text/utf8.hpp"

namespace tinylm::serve {

/// Whether `text` is an IPv4 address of this machine's own.
inline bool is_loopback_address(const std::string& text) {
  in_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == 127;
}

/// cpp-httplib's default, SO_REUSEPORT, would share a port that is in use.
inline void reuse_address(int listener) {
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

inline bool lengthen_backlog(int listener) { return ::listen(listener, SOMAXCONN) == 0; }
inline void stop_listening(int listener) { ::shutdown(listener, SHUT_RDWR); }

/// While it rings, idle connections close. It rings until each `ring`, which is safe in a signal handler, has
/// had its `silence`.
class Alarm {
 public:
  Alarm() = default;
  Alarm(const Alarm&) = delete;
  ~Alarm() { ::close(descriptor); }

  void ring() const { eventfd_write(descriptor, 1); }

  void silence() const {
    eventfd_t one = 0;
    eventfd_read(descriptor, &one);
  }

  const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
};

/// A client's socket as cpp-httplib reads and writes it, with a bound on the bytes and the time of a request.
class Connection : public httplib::Stream {
 public:
  explicit Connection(int socket) : socket_(socket) {}
  Connection(const Connection&) = delete;

  ~Connection() override { ::close(socket_); }

  /// Sleeps until a request begins, and returns false if `seconds` pass or `alarm` rings first.
  /// The request may then keep us waiting for as long again, over all its reads and writes.
  bool wait_for_request(double seconds, const Alarm& alarm) {
    patience_seconds_ = seconds;
    bool has_begun = !unread_.empty() || wait_for(POLLIN, alarm.descriptor);
    patience_seconds_ = std::min(patience_seconds_, 0.1);  // for a client that has only just connected
    has_begun = has_begun || wait_for(POLLIN);
    patience_seconds_ = seconds;
    return has_begun;
  }

  /// Reading fails after this many more.
  void allow_bytes(Index bytes) {
    allowed_bytes_ = bytes;
    head_line_.reset();
  }

  /// The same for a request's head. cpp-httplib matches its Range header with a regular expression, which
  /// recurses at each character, so that line must also be short.
  void allow_head(Index bytes) {
    allowed_bytes_ = bytes;
    head_line_.emplace();
  }

  bool has_timed_out() const { return patience_seconds_ <= 0; }

  bool client_has_left() const {
    pollfd watch = {socket_, POLLRDHUP, 0};
    return ::poll(&watch, 1, 0) > 0;
  }

  /// Closing a socket with unread bytes resets it, and the client may lose the answer. So we let it finish.
  void discard_the_rest() {
    ::shutdown(socket_, SHUT_WR);
    patience_seconds_ = 1;
    for (const Stopwatch clock; clock.seconds() < 1 && receive();) continue;
  }

  ssize_t read(char* bytes, std::size_t size) override {
    if (allowed_bytes_ <= 0 || (unread_.empty() && !receive())) return -1;
    const std::size_t count = unread_.copy(bytes, size);
    unread_.remove_prefix(count);
    allowed_bytes_ -= static_cast<Index>(count);
    if (head_line_) watch_head({bytes, count});
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    return when_ready(POLLOUT, [&] { return ::send(socket_, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL); });
  }

  bool is_readable() const override { return !has_timed_out(); }
  bool is_writable() const override { return !client_has_left(); }
  socket_t socket() const override { return socket_; }

  // Nothing here uses the addresses, so they are not looked up.
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}

 private:
  void watch_head(std::string_view bytes) {
    constexpr std::size_t longest_range_line = 128;
    for (const char byte : bytes) {
      if (byte == '\n') {
        head_line_->clear();
      } else if (head_line_->size() < longest_range_line) {
        head_line_->push_back(byte);
      } else if (ascii_lower_case(head_line_->substr(0, 6)) == "range:") {
        allowed_bytes_ = 0;
      }
    }
  }

  bool receive() {
    const ssize_t count =
        when_ready(POLLIN, [&] { return ::recv(socket_, buffer_.data(), buffer_.size(), MSG_DONTWAIT); });
    unread_ = {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
    return count > 0;
  }

  template <class Transfer>
  ssize_t when_ready(short event, const Transfer& transfer) {
    while (true) {
      const ssize_t count = transfer();
      if (count >= 0 || errno != EAGAIN || !wait_for(event)) return count;
    }
  }

  bool wait_for(short event, int alarm = -1) {
    std::array<pollfd, 2> watches = {{{socket_, event, 0}, {alarm, POLLIN, 0}}};
    for (int ready = 0; ready <= 0 && !has_timed_out();) {  // a signal may interrupt the wait
      const Stopwatch clock;
      ready = ::poll(watches.data(), watches.size(), static_cast<int>(1000 * patience_seconds_) + 1);
      patience_seconds_ -= clock.seconds();
    }
    return watches[0].revents != 0;
  }

  int socket_;
  double patience_seconds_ = 0;
  Index allowed_bytes_ = 0;
  std::optional<std::string> head_line_;  // its beginning, while a head is read
  std::array<char, 16384> buffer_;
  std::string_view unread_;  // of the buffer
};

}  // namespace tinylm::serve
