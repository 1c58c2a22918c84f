target_sources(tickwheel PRIVATE
  alarm.cpp
  boot_time.cpp
  event_loop.cpp
  loop_stats.cpp
  poller.cpp
  timer_fd.cpp
  waker.cpp
  watcher.cpp)
