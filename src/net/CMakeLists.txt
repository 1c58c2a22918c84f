target_sources(tickwheel PRIVATE
  acceptor.cpp close_reason.cpp connection_set.cpp descriptors.cpp output_budget.cpp
  output_buffer.cpp socket.cpp tcp_connection.cpp tcp_connection_timeouts.cpp tcp_server.cpp
  worker.cpp)
