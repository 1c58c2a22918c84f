if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  find_package(CLI11 REQUIRED)

  add_executable(echo_server echo_server.cpp)
  target_link_libraries(echo_server PRIVATE tickwheel::tickwheel CLI11::CLI11)

  add_subdirectory(demo)
endif()

# Each leaves out what needs Linux, or a library that was not found.
add_subdirectory(patterns)
add_subdirectory(coro)
add_subdirectory(c)
add_subdirectory(adapters)
add_subdirectory(calendar)
add_subdirectory(durable_orders)
