#include "demo/report.hpp"

#include <cstdio>

namespace demo {
namespace {

void print_count(const char* label, std::size_t count) {
  std::printf("  %-36s %10s\n", label, grouped(count).c_str());
}

void print_faults(const char* label, std::size_t count) {
  std::printf("  %-36s %10s  %s\n", label, grouped(count).c_str(), count == 0 ? "ok" : "WRONG");
}

void print_lateness(const char* label, const Lateness& lateness) {
  std::printf("  %-36s p50 %.3f ms, p99 %.3f ms, max %.3f ms\n", label, seconds(lateness.p50) * 1e3,
              seconds(lateness.p99) * 1e3, seconds(lateness.max) * 1e3);
}

void print_clients(const ClientResults& clients, const Plan& plan) {
  print_count("connections made", clients.connected);
  print_count("messages echoed", clients.echoes);
  print_count("idle connections closed", clients.idle_closed);
  print_count("live connections kept", clients.live_kept);
  if (clients.starved > 0) {
    print_count("silenced by a busy machine, closed", clients.starved);
  }
  print_faults("live connections wrongly closed", clients.live_closed);
  print_faults("idle connections closed early", clients.idle_closed_early);
  print_faults("idle connections left open", clients.idle_left_open);
  print_faults("connections not made", plan.connections - clients.connected);
  print_faults("echoes wrong or missing", clients.bad_echoes);
  print_lateness("lateness of idle closes", clients.close_lateness);
}

void print_timers(const TimerResults& timers) {
  print_count("timers fired", timers.fired);
  print_faults("timers early", timers.early);
  print_faults("timers lost", timers.lost);
  print_faults("timers fired twice", timers.repeated);
  print_lateness("lateness of timers", timers.lateness);
}

void print_costs(const Report& report) {
  const auto mebibytes = [](std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  print_count("most connections at once", report.most_open);
  std::printf("  %-36s %.2f s user + %.2f s system in %.1f s (%.0f%% of a core)\n", "CPU",
              seconds(report.user_cpu), seconds(report.system_cpu), seconds(report.elapsed),
              100 * seconds(report.user_cpu + report.system_cpu) / seconds(report.elapsed));
  std::printf("  %-36s %.1f MiB resident at peak; the wheel held %.1f MiB\n", "memory",
              mebibytes(report.peak_resident_bytes), mebibytes(report.wheel_bytes));
}

}  // namespace

bool Report::passed() const {
  return clients && clients->connected == plan.connections && clients->live_closed == 0 &&
         clients->idle_closed_early == 0 && clients->idle_left_open == 0 &&
         clients->bad_echoes == 0 && timers.early == 0 && timers.lost == 0 && timers.repeated == 0;
}

void print(const Report& report) {
  std::puts("\nSeen by the clients, on their own sockets and clock");
  if (report.clients) {
    print_clients(*report.clients, report.plan);
  } else {
    std::puts("  nothing: their process failed or did not finish  WRONG");
  }
  std::puts("Seen by the timers' callbacks, each reading the clock");
  print_timers(report.timers);
  std::puts("The server process");
  print_costs(report);
  std::puts(report.passed() ? "\nPASSED" : "\nFAILED");
}

std::string grouped(std::size_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) {
    digits.insert(end - 3, 1, ',');
  }
  return digits;
}

}  // namespace demo
