if(NOT TARGET tickwheel::calendar)
  return()
endif()

# Slim zone files leave most years to a rule. Debian's own are not slim, but other systems' are.
find_program(ZIC zic PATHS /usr/sbin REQUIRED)
set(zone_source /usr/share/zoneinfo/tzdata.zi)
set(slim_zones ${CMAKE_CURRENT_BINARY_DIR}/slim_zones)
add_custom_command(OUTPUT ${slim_zones}/Europe/Berlin DEPENDS ${zone_source}
  COMMAND ${ZIC} -b slim -d ${slim_zones} ${zone_source})

tickwheel_test(calendar_test
  SOURCES cron_test.cpp cron_timer_test.cpp walk_test.cpp zone_test.cpp ${slim_zones}/Europe/Berlin
  LIBRARIES tickwheel::calendar)
target_compile_definitions(calendar_test PRIVATE SLIM_ZONES="${slim_zones}")

if(TICKWHEEL_BUILD_FUZZER)
  # With the library's sources, as only code that is built for libFuzzer can guide it.
  get_target_property(sources tickwheel_calendar SOURCES)
  list(REMOVE_ITEM sources cron_timer.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/calendar/)
  find_package(absl CONFIG REQUIRED)
  add_executable(cron_fuzzer cron_fuzzer.cpp ${sources})
  target_include_directories(cron_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(cron_fuzzer PRIVATE tickwheel::core absl::time)
  target_compile_options(cron_fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_options(cron_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
