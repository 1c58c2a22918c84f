target_sources(tickwheel PRIVATE
  acceptor.cpp connection_set.cpp socket.cpp tcp_connection.cpp tcp_server.cpp worker.cpp)
