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
#if defined(__cpp_rtti)
    // Or else all that come in a std::function would take turns as executors of one type.
    const void* type = &function.target_type();
    wrap<true>(std::move(function)).type = type;
#else
    wrap<true>(std::move(function));
#endif
  }
}

}  // namespace tickwheel
