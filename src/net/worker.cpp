#include "net/worker.hpp"

#include <utility>

namespace tickwheel::detail {

Worker::Worker(std::shared_ptr<ServerContext> context, std::function<void()> on_exit)
    : context_{std::move(context)},
      loop_{context_->options.thread_loop},
      connections_{std::make_shared<ConnectionSet>(loop_, context_)},
      thread_{[this, on_exit = std::move(on_exit)] {
        serve();
        on_exit();
      }} {}

void Worker::stop() {
  post([this](ConnectionSet& connections) { connections.close_all([this] { finish(); }); });
}

void Worker::join() {
  if (thread_.joinable()) {
    finish();
    thread_.join();
  }
}

void Worker::finish() {
  finished_ = true;
  loop_.stop();
}

void Worker::serve() {
  Timer keep_running{loop_.timers(), [] {}};  // else run() returns while there is no connection
  while (!finished_) {
    try {
      keep_running.start(Duration::max());
      loop_.run();
    } catch (...) {
      context_->rethrow_at_home(std::current_exception());
    }
  }
  connections_->drop_all();
  loop_.timers().clear();  // the captures of the application's timers belong to this thread
}

}  // namespace tickwheel::detail
