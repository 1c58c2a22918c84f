tickwheel_test(loop_test
  SOURCES timers_test.cpp watcher_test.cpp system_calls.cpp
  LIBRARIES tickwheel::tickwheel allocation_probe)
tickwheel_test(loop_run_test SOURCES run_test.cpp LIBRARIES tickwheel::tickwheel THREADED)
foreach(test loop_test loop_run_test)
  target_include_directories(${test} PRIVATE ${PROJECT_SOURCE_DIR}/src)
endforeach()
