tickwheel_test(coro_test SOURCES coro_test.cpp)
# A wheel's thread check is compiled only without NDEBUG.
target_compile_options(coro_test PRIVATE -UNDEBUG)

# On its own, so that the other tests keep the sanitizers' operator new.
tickwheel_test(coro_memory_test SOURCES memory_test.cpp LIBRARIES allocation_probe)

tickwheel_test(coro_threads_test SOURCES threads_test.cpp LIBRARIES Threads::Threads THREADED)
