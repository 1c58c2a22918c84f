// One loop holds 10,000 real connections and a million more timers, and has to drop exactly the
// connections that fall silent. Exits with 0 only if nothing was seen to go wrong.

#include <sys/resource.h>

#include <cstdio>
#include <exception>
#include <stdexcept>

#include "demo/run.hpp"
#include "demo/system.hpp"

namespace {

// Raises the open-file limit as far as allowed. Each process holds one end of every connection.
std::size_t connections_possible() {
  constexpr rlim_t other_files = 32;
  rlimit limit{};
  demo::check(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  const rlim_t files = ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
  if (files < 2 * other_files) {
    throw std::runtime_error("the open-file limit (ulimit -n) must be at least " +
                             std::to_string(2 * other_files));
  }
  return files - other_files;
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  if (argc > 1) {
    throw std::invalid_argument("it takes no arguments");
  }
  demo::Plan plan;
  if (const std::size_t possible = connections_possible(); possible < plan.connections) {
    std::printf("The open-file limit leaves room for %s connections, not %s.\n",
                demo::grouped(possible).c_str(), demo::grouped(plan.connections).c_str());
    plan.connections = possible;
  }
  // Should the loop itself hang, SIGALRM ends this process, and the clients with it.
  ::alarm(static_cast<unsigned>(demo::seconds(plan.length + 3 * plan.patience)));

  const demo::Report report = demo::run(plan, plan.idle);
  demo::print(report);
  return report.passed() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}
