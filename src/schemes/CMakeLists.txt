target_sources(tickwheel PRIVATE factory.cpp geometry.cpp)
