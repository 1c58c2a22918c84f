tickwheel_all_found(found hosts::asio hosts::libuv hosts::libevent_core)
if(NOT found)
  return()
endif()

# Optimising Asio takes minutes and proves nothing more.
add_compile_options(-O0)

add_library(asio_tests OBJECT asio_test.cpp)
target_link_libraries(asio_tests PRIVATE tickwheel::core hosts::asio GTest::gtest)
# Asio 1.22 does not see that a recent clang has coroutines.
target_compile_definitions(asio_tests PRIVATE ASIO_HAS_CO_AWAIT ASIO_HAS_STD_COROUTINE)

tickwheel_test(adapters_test SOURCES adapters_test.cpp hosts_test.cpp THREADED
  LIBRARIES tickwheel::tickwheel asio_tests hosts::libuv hosts::libevent_core)

# The two share one implementation, so sanitizing and linting one is enough.
if(TARGET hosts::boost_asio AND NOT TICKWHEEL_SANITIZE)
  add_library(boost_asio_tests OBJECT asio_test.cpp)
  target_link_libraries(boost_asio_tests PRIVATE tickwheel::core hosts::boost_asio GTest::gtest)
  target_compile_definitions(boost_asio_tests PRIVATE TEST_BOOST_ASIO)
  set_target_properties(boost_asio_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(adapters_test PRIVATE boost_asio_tests)
endif()
