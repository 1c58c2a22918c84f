tickwheel_test(schemes_test
  SOURCES conformance_test.cpp particulars_test.cpp manager_driver.cpp
  LIBRARIES tickwheel::tickwheel reference_model allocation_probe)
target_include_directories(schemes_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
