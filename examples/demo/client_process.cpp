#include "demo/client_process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "demo/system.hpp"

namespace demo {
namespace {

Board* map_board() {
  void* memory =
      ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  check(memory == MAP_FAILED ? -1 : 0, "mmap");
  return new (memory) Board;
}

pid_t start_child(const Plan& plan, std::uint16_t port, Board& board) {
  const pid_t parent = ::getpid();
  if (const pid_t child = check(::fork(), "fork"); child != 0) {
    return child;
  }
  try {
    check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
    if (::getppid() == parent) {  // else it died before the line above
      run_clients(plan, port, board);
      ::_exit(0);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "clients: %s\n", error.what());
  }
  ::_exit(1);
}

}  // namespace

ClientProcess::ClientProcess(const Plan& plan, std::uint16_t port)
    : board_{map_board()}, pid_{start_child(plan, port, *board_)} {}

ClientProcess::~ClientProcess() {
  if (!status_) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  ::munmap(board_, sizeof(Board));
}

bool ClientProcess::has_exited() {
  if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = status;
  }
  return status_.has_value();
}

std::optional<ClientResults> ClientProcess::results() const {
  return status_ == 0 ? std::optional{board_->results} : std::nullopt;
}

}  // namespace demo
