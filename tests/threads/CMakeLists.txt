tickwheel_test(threads_test SOURCES semantics_test.cpp LIBRARIES tickwheel::tickwheel allocation_probe)
target_include_directories(threads_test PRIVATE ${PROJECT_SOURCE_DIR}/src)

tickwheel_test(threads_race_test SOURCES races_test.cpp lifetime_test.cpp
  LIBRARIES tickwheel::tickwheel THREADED)

# The model is the same in every build.
if(NOT TICKWHEEL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(spin)
endif()
