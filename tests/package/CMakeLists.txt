find_package(Git REQUIRED)

foreach(route IN ITEMS find_package FetchContent)
  add_test(NAME package.${route} COMMAND ${CMAKE_COMMAND}
    -DROUTE=${route} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DGIT=${GIT_EXECUTABLE} -P ${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake)
  set_tests_properties(package.${route} PROPERTIES TIMEOUT 600)
endforeach()

# Never built here: it puts the consumer's sources in the compilation database, for clang-tidy.
add_library(consumer_sources OBJECT EXCLUDE_FROM_ALL
  consumer/uses_core.cpp consumer/uses_library.cpp)
target_link_libraries(consumer_sources PRIVATE tickwheel::tickwheel)
