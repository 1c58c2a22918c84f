if(TICKWHEEL_REQUIRE_ALL AND NOT CMAKE_CROSSCOMPILING)
  set(required REQUIRED)
endif()
# A project that includes tickwheel may build an Abseil of its own.
if(NOT TARGET absl::time)
  find_package(absl CONFIG QUIET ${required})
endif()
if(NOT TARGET absl::time)
  message(STATUS "Abseil was not found: tickwheel::calendar is left out")
  return()
endif()

tickwheel_library(tickwheel_calendar calendar
  cron.cpp
  cron_timer.cpp
  field.cpp
  find_zone.cpp
  parse.cpp
  pattern.cpp
  text.cpp
  zone.cpp)
target_link_libraries(tickwheel_calendar PRIVATE absl::time)
