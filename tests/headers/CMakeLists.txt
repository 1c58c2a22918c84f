# Each header compiles alone and without warnings; those of core, also without exceptions or RTTI.

set(include_dir ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include_dir} ${include_dir}/*.hpp)

add_library(headers_alone OBJECT)
target_link_libraries(headers_alone PRIVATE tickwheel::tickwheel)
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <${header}>\n")
  target_sources(headers_alone PRIVATE ${source})
  if(header MATCHES "^tickwheel/(core/|tickwheel.hpp)")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "-fno-exceptions;-fno-rtti")
  endif()
endforeach()

add_test(NAME headers.respect_the_layers COMMAND ${CMAKE_COMMAND} -DINCLUDE_DIR=${include_dir}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake)
