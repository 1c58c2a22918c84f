#include <tickwheel/loop/watcher.hpp>

#include <tickwheel/loop/event_loop.hpp>

#include <stdexcept>

#include "poller.hpp"

namespace tickwheel {

void Watcher::attach(EventLoop& loop, Interest interest) {
  if (fd_ < 0) {
    throw std::invalid_argument("tickwheel: a watcher's descriptor is negative");
  }
  loop.poller().add(*this, interest);
}

Watcher::~Watcher() {
  if (poller_ != nullptr) {
    poller_->remove(*this);
  }
}

void Watcher::set_interest(Interest interest) {
  if (poller_ != nullptr) {
    poller_->set_interest(*this, interest);
  } else if (interest != Interest::none) {
    throw std::logic_error("tickwheel: the watcher's loop is gone");
  }
}

}  // namespace tickwheel
