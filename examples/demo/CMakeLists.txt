# A library, so that the tests can run the demo at a small size and against a faulty server.
add_library(demo_parts STATIC client_process.cpp clients.cpp report.cpp run.cpp timer_load.cpp)
target_include_directories(demo_parts PUBLIC ..)
target_link_libraries(demo_parts PUBLIC tickwheel::tickwheel)

add_executable(demo main.cpp)
target_link_libraries(demo PRIVATE demo_parts)
