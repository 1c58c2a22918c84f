#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace tickwheel::detail {

/// A byte queue that holds no memory while it is empty, as it is on most connections.
class OutputBuffer {
 public:
  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size() - consumed_; }
  [[nodiscard]] std::string_view view() const noexcept {
    return {bytes_.data() + consumed_, size()};
  }

  void append(std::string_view more) {
    // Moving no more bytes than were consumed keeps the cost per byte constant.
    if (consumed_ >= size()) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(consumed_));
      consumed_ = 0;
    }
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }

  void consume(std::size_t count) noexcept {
    consumed_ += count;
    if (size() == 0) {
      *this = {};
    }
  }

 private:
  std::vector<char> bytes_;
  std::size_t consumed_ = 0;  // below bytes_.size(), unless both are 0
};

}  // namespace tickwheel::detail
