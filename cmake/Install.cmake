include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tickwheel)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(TARGETS tickwheel_core tickwheel EXPORT tickwheel_targets)
install(EXPORT tickwheel_targets NAMESPACE tickwheel:: FILE tickwheel-targets.cmake
  DESTINATION ${package_dir})

# Later releases keep every earlier program working, so any newer version will do.
write_basic_package_version_file(tickwheel-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tickwheel-config.cmake ${PROJECT_BINARY_DIR}/tickwheel-config-version.cmake
  DESTINATION ${package_dir})
