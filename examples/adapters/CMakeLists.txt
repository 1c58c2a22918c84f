# They end within a second, and optimising Asio takes far longer.
add_compile_options(-O0)

# adapter_example(<name> <output that shows it worked> [<host>])
function(adapter_example name expected)
  tickwheel_all_found(found ${ARGN})
  if(NOT found)
    return()
  endif()
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE tickwheel::core ${ARGN})
  if(TICKWHEEL_BUILD_TESTS)
    add_test(NAME examples.${name} COMMAND ${name})
    set_tests_properties(examples.${name} PROPERTIES TIMEOUT 30 LABELS single_thread
      PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error"
      SKIP_REGULAR_EXPRESSION "the kernel refuses io_uring")
  endif()
endfunction()

adapter_example(asio_idle_server "client: echo hello\nserver: dropping an idle.*client: End of file"
  hosts::asio)
adapter_example(libuv_deadline "^the work finished in time\n$" hosts::libuv)
adapter_example(libevent_watchdog "beat\n.*no beat for 50 ms\n$" hosts::libevent_core)
adapter_example(io_uring_loop
  "^read: ping\nread: ping\nread: ping\nthe pipe is closed\nstopped by another thread\n$"
  hosts::liburing)
adapter_example(game_loop "frame 25: pause\n.*frame 75: resume.*frame 175: the bomb explodes\n")
