target_sources(tickwheel PRIVATE
  cell_inbox.cpp
  cell_pool.cpp
  cell_store.cpp
  executor.cpp
  job.cpp
  pages.cpp
  remote_queue.cpp
  report.cpp
  shared_timers.cpp
  timer_table.cpp
  timer_thread.cpp
  waiting_lines.cpp
  worker_pool.cpp)

# It includes <windows.h>, whose macros must reach no other file.
set_source_files_properties(pages.cpp TARGET_DIRECTORY tickwheel
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
