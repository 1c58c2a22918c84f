# Settings for working on tickwheel itself. A project that includes it gets none of them.

option(TICKWHEEL_WERROR "Treat warnings as errors" OFF)
set(TICKWHEEL_SANITIZE "" CACHE STRING "A list of sanitizers, as given to -fsanitize=")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow)
  if(TICKWHEEL_WERROR)
    add_compile_options(-Werror)
  endif()
  foreach(sanitizer IN LISTS TICKWHEEL_SANITIZE)
    add_compile_options(-fsanitize=${sanitizer} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${sanitizer})
  endforeach()
endif()
