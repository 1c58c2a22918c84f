if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

set(FOLLY_PREFIX "$ENV{FOLLY_PREFIX}" CACHE PATH "Where folly is installed, for the benchmark")

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_library(LIBEV_LIBRARY ev REQUIRED)
find_library(LIBUV_LIBRARY uv REQUIRED)
find_library(LIBEVENT_CORE_LIBRARY event_core REQUIRED)
find_library(LIBEVENT_PTHREADS_LIBRARY event_pthreads REQUIRED)

# The workloads alone: headers that know no peer and no virtual clock.
add_library(bench_workloads INTERFACE)
target_include_directories(bench_workloads INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(JOIN " " build_description ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}
  ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${TICKWHEEL_SANITIZE})
add_library(bench_serve STATIC harness/serve.cpp)
target_link_libraries(bench_serve
  PUBLIC bench_workloads PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(bench_serve PRIVATE BENCH_BUILD="${build_description}")
# Nothing in it is timed, and optimising CLI11 takes longer than building a contender.
target_compile_options(bench_serve PRIVATE -O0 -g0)

add_library(bench_virtual_clock OBJECT harness/virtual_clock.cpp)
target_link_libraries(bench_virtual_clock PUBLIC bench_workloads ${CMAKE_DL_LIBS})

# bench_contender(<name> <library>...) builds contenders/<name>.cpp. The driver runs whatever it
# finds in the output folder.
add_custom_target(benchmarks)
function(bench_contender name)
  add_executable(bench_${name} contenders/${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE bench_serve ${ARGN})
  target_compile_definitions(bench_${name} PRIVATE BENCH_VERSION="${PROJECT_VERSION}")
  set_target_properties(bench_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/contenders)
  add_dependencies(benchmarks bench_${name})
endfunction()

bench_contender(timer tickwheel::core)
bench_contender(ids tickwheel::core)
bench_contender(hosted tickwheel::tickwheel ${LIBUV_LIBRARY})
bench_contender(maps tickwheel::core)
bench_contender(event_loop tickwheel::tickwheel)
bench_contender(threads tickwheel::tickwheel)
bench_contender(libev bench_virtual_clock ${LIBEV_LIBRARY})
bench_contender(libuv bench_virtual_clock ${LIBUV_LIBRARY})
bench_contender(libevent bench_virtual_clock ${LIBEVENT_CORE_LIBRARY} ${LIBEVENT_PTHREADS_LIBRARY}
  Threads::Threads)
bench_contender(asio bench_virtual_clock Boost::headers Threads::Threads)
bench_contender(priority_queue)
bench_contender(textbook)
bench_contender(timerfd)

# folly's own package file asks for all that folly was built with; its wheel needs only these.
find_path(FOLLY_INCLUDE_DIR folly/io/async/HHWheelTimer.h HINTS ${FOLLY_PREFIX}/include)
find_library(FOLLY_LIBRARY folly HINTS ${FOLLY_PREFIX}/lib)
if(FOLLY_INCLUDE_DIR AND FOLLY_LIBRARY)
  cmake_path(GET FOLLY_LIBRARY PARENT_PATH folly_library_dir)
  bench_contender(folly bench_virtual_clock ${FOLLY_LIBRARY} glog)
  target_include_directories(bench_folly SYSTEM PRIVATE ${FOLLY_INCLUDE_DIR})
  target_compile_definitions(bench_folly PRIVATE GLOG_USE_GLOG_EXPORT)
  target_link_directories(bench_folly PRIVATE ${folly_library_dir})
endif()

if(TICKWHEEL_BUILD_TESTS)
  # The system's interpreter is the one that sees the distribution's matplotlib.
  find_program(BENCH_PYTHON python3 HINTS /usr/bin REQUIRED)
  add_test(NAME bench.tiny COMMAND ${BENCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/run.py
    --build ${PROJECT_BINARY_DIR} --output ${CMAKE_CURRENT_BINARY_DIR}/tiny --tiny --repeats 1)
  set_tests_properties(bench.tiny PROPERTIES TIMEOUT 120 LABELS single_thread)
endif()

add_subdirectory(asio_server)
add_subdirectory(calendar)
add_subdirectory(durable)
