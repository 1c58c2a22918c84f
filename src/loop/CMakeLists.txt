target_sources(tickwheel PRIVATE boot_time.cpp)
