# The system's interpreter is the one that sees the distribution's matplotlib.
find_program(TOOL_PYTHON python3 HINTS /usr/bin REQUIRED)

set(topics input precision explain)
if(TARGET tickwheel::calendar)
  list(APPEND topics next)
endif()
# A sanitizer makes its loads slow, and sees the same schemes in their own tests.
if(NOT TICKWHEEL_SANITIZE)
  list(APPEND topics compare)
endif()
if(TICKWHEEL_INSTALL AND NOT TICKWHEEL_SANITIZE)
  list(APPEND topics install)
endif()
set(environment TICKWHEEL=$<TARGET_FILE:tickwheel_tool> TICKWHEEL_VERSION=${PROJECT_VERSION}
  TICKWHEEL_BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} PYTHONDONTWRITEBYTECODE=1)

find_package(fmt 9.1 QUIET)
if(fmt_FOUND AND TARGET tickwheel::sqlite AND TARGET tickwheel::postgres)
  add_executable(seed_tasks seed_tasks.cpp)
  target_include_directories(seed_tasks PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  target_link_libraries(seed_tasks PRIVATE tickwheel::sqlite tickwheel::postgres)
  target_compile_options(seed_tasks PRIVATE -O0)
  list(APPEND topics tasks)
  list(APPEND environment SEED_TASKS=$<TARGET_FILE:seed_tasks>
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/postgres)
endif()

foreach(topic IN LISTS topics)
  add_test(NAME tool.${topic} COMMAND ${TOOL_PYTHON} -m unittest ${topic}_test
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(tool.${topic} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endforeach()
