if(NOT TARGET tickwheel::calendar)
  return()
endif()

add_executable(bench_calendar main.cpp)
target_link_libraries(bench_calendar PRIVATE tickwheel::calendar)
add_dependencies(benchmarks bench_calendar)
