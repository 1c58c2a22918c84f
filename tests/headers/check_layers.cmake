# A layer's headers include only the layers listed here, and no header of the operating system.
cmake_minimum_required(VERSION 3.21)

set(core_uses core)
set(threads_uses core threads)
set(loop_uses core threads loop)
set(net_uses core threads loop net)

file(GLOB_RECURSE headers RELATIVE ${INCLUDE_DIR}/tickwheel ${INCLUDE_DIR}/tickwheel/*.hpp)
if(NOT headers)
  message(FATAL_ERROR "no headers in ${INCLUDE_DIR}")
endif()

# An umbrella header is named after its layer, except that core's is tickwheel.hpp.
function(layer_of path result)
  string(REGEX MATCH "^[a-z]+" layer ${path})
  string(REPLACE tickwheel core layer ${layer})
  set(${result} ${layer} PARENT_SCOPE)
endfunction()

foreach(header IN LISTS headers)
  layer_of(${header} layer)
  file(STRINGS ${INCLUDE_DIR}/tickwheel/${header} includes REGEX "^#include")
  foreach(line IN LISTS includes)
    if(line MATCHES "<tickwheel/(.+)>")
      layer_of(${CMAKE_MATCH_1} used)
      if(NOT used IN_LIST ${layer}_uses)
        message(SEND_ERROR "${header} may not include ${used}: ${line}")
      endif()
    elseif(NOT line MATCHES "<[a-z_]+>")
      message(SEND_ERROR "${header} includes a header that is not standard C++: ${line}")
    endif()
  endforeach()
endforeach()
