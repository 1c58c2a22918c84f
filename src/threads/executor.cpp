#include <tickwheel/threads/executor.hpp>

namespace tickwheel {

void Executor::operator()(Callback&& job) const {
  if (!*this) {
    throw std::bad_function_call{};  // `call_` may have survived a move
  }
  call_(std::move(job));
}

void Executor::adopt(Function function) {
  if (auto* wrapped = function.target<Executor>()) {
    *this = std::move(*wrapped);
  } else if (function) {
    wrap<true>(std::move(function));
  }
}

}  // namespace tickwheel
