target_sources(tickwheel PRIVATE
  cell_pool.cpp
  job.cpp
  remote_queue.cpp
  report.cpp
  shared_timers.cpp
  timer_table.cpp
  timer_thread.cpp
  worker_pool.cpp)
