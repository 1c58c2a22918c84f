// A wheel in an io_uring loop, on `WheelHost`. The loop reads the alarm before each wait and
// advances after it. An eventfd lets another thread's stop end the wait.

#include <liburing.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stop_token>
#include <string_view>
#include <system_error>
#include <thread>

#include <tickwheel/coro.hpp>
#include <tickwheel/tickwheel.hpp>

using namespace std::chrono_literals;

namespace {

enum class Request : std::uint8_t { pipe, wake };

void submit_read(io_uring& ring, Request request, int fd, std::array<char, 16>& buffer) {
  io_uring_sqe* entry = io_uring_get_sqe(&ring);
  io_uring_prep_read(entry, fd, buffer.data(), static_cast<unsigned>(buffer.size()), 0);
  entry->user_data = static_cast<std::uint64_t>(request);
}

// Submits, and waits for a completion or the alarm.
void wait(io_uring& ring, const tickwheel::WheelHost& host) {
  const tickwheel::TimePoint now = tickwheel::steady_time();
  const tickwheel::TimePoint alarm = host.alarm().value_or(tickwheel::TimePoint::max());
  const tickwheel::Duration left = std::clamp(alarm, now, now + 1h) - now;
  __kernel_timespec timeout{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};

  io_uring_cqe* first = nullptr;
  const int result = io_uring_submit_and_wait_timeout(&ring, &first, 1, &timeout, nullptr);
  if (result < 0 && result != -ETIME && result != -EINTR) {
    throw std::system_error{-result, std::generic_category(), "io_uring_enter"};
  }
}

}  // namespace

int main() {
  io_uring ring{};
  if (const int error = -io_uring_queue_init(8, &ring, 0); error != 0) {
    std::cout << "the kernel refuses io_uring: " << std::generic_category().message(error) << '\n';
    return 1;
  }
  std::array<int, 2> ends{};
  const int wake_fd = eventfd(0, EFD_CLOEXEC);
  if (wake_fd < 0 || pipe(ends.data()) != 0) {
    return 1;
  }

  tickwheel::Wheel wheel;
  const tickwheel::WheelHost host{wheel, {.wake = [wake_fd] { eventfd_write(wake_fd, 1); }}};
  std::array<char, 16> wakes{};
  submit_read(ring, Request::wake, wake_fd, wakes);

  // Each ping that is read schedules the next, and the third a close.
  int pings_left = 3;
  tickwheel::Timer writer{wheel, [&] {
                            if (pings_left-- == 0 || write(ends[1], "ping", 4) != 4) {
                              close(ends[1]);
                            }
                          }};
  std::array<char, 16> buffer{};
  const auto expect_ping = [&] {
    submit_read(ring, Request::pipe, ends[0], buffer);
    writer.start(10ms);
  };
  expect_ping();

  // This keeps the loop going for an hour, unless another thread stops it.
  std::stop_source shutdown;
  const tickwheel::Deadline lifetime{wheel, 1h, shutdown.get_token()};
  std::jthread stopper;

  while (host.alarm()) {
    wait(ring, host);
    // What falls due while the completions are served waits for the next turn, which may bring the
    // very data that a timeout is about.
    const tickwheel::TimePoint polled_at = wheel.now();
    for (io_uring_cqe* completion = nullptr; io_uring_peek_cqe(&ring, &completion) == 0;) {
      const auto request = static_cast<Request>(completion->user_data);
      const int size = completion->res;
      io_uring_cqe_seen(&ring, completion);
      if (request == Request::wake) {
        submit_read(ring, Request::wake, wake_fd, wakes);
      } else if (size > 0) {
        std::cout << "read: " << std::string_view{buffer.data(), static_cast<std::size_t>(size)}
                  << '\n';
        expect_ping();
      } else {
        std::cout << (size == 0 ? "the pipe is closed\n" : "the read failed\n");
        stopper = std::jthread{[&] { shutdown.request_stop(); }};
      }
    }
    wheel.advance_to(polled_at, 1024);  // the budget keeps timers from starving I/O
  }
  std::cout << (lifetime.expired() ? "the hour is over\n" : "stopped by another thread\n");
  io_uring_queue_exit(&ring);
}
