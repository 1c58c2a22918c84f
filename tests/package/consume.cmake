# Builds and runs consumer/ outside the tree, with tickwheel obtained by ROUTE.
cmake_minimum_required(VERSION 3.21)

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch} RESULT_VARIABLE result)
  if(NOT result EQUAL 0)
    file(REMOVE_RECURSE ${scratch})
    message(FATAL_ERROR "failed: ${ARGN}")
  endif()
endfunction()

# Tests, examples, benchmarks and tools are left out, so the build fails if it needs any of them.
foreach(part IN ITEMS CMakeLists.txt LICENSE cmake include src)
  file(COPY ${SOURCE_DIR}/${part} DESTINATION ${scratch}/tickwheel)
endforeach()
file(COPY ${CMAKE_CURRENT_LIST_DIR}/consumer DESTINATION ${scratch})

set(configure ${CMAKE_COMMAND} -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_BUILD_TYPE=None)
if(ROUTE STREQUAL "find_package")
  run(${configure} -S tickwheel -B library -DTICKWHEEL_BUILD_TESTS=OFF
    -DTICKWHEEL_BUILD_EXAMPLES=OFF -DTICKWHEEL_BUILD_BENCH=OFF -DTICKWHEEL_BUILD_TOOLS=OFF)
  run(${CMAKE_COMMAND} --build library)
  run(${CMAKE_COMMAND} --install library --prefix installed)
  # The package must work from wherever it is put, with its sources gone.
  file(RENAME ${scratch}/installed ${scratch}/prefix)
  file(REMOVE_RECURSE ${scratch}/tickwheel ${scratch}/library)
  run(${configure} -S consumer -B build -DCMAKE_PREFIX_PATH=${scratch}/prefix)
else()
  run(${GIT} -C tickwheel init --quiet --initial-branch=main)
  run(${GIT} -C tickwheel add .)
  run(${GIT} -C tickwheel -c user.name=test -c user.email=test@example.invalid
    -c commit.gpgsign=false commit --quiet --message=snapshot)
  run(${configure} -S consumer -B build -DTICKWHEEL_URL=file://${scratch}/tickwheel)
endif()
run(${CMAKE_COMMAND} --build build)
run(${scratch}/build/uses_core)
run(${scratch}/build/uses_library)
file(REMOVE_RECURSE ${scratch})
