// A hierarchical wheel as Varghese and Lauck describe it: intrusive lists, 64 slots a level, and a
// whole slot moved down when its turn comes. It counts ticks and knows no clock.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "harness/rows.hpp"
#include "workloads/slots.hpp"

namespace bench {
namespace {

/// A member of a circular list, or its head. Alone, it points to itself.
struct Link {
  Link* next = this;
  Link* previous = this;

  bool alone() const { return next == this; }

  void unlink() {
    previous->next = next;
    next->previous = previous;
    next = previous = this;
  }

  void append(Link& member) {
    member.next = this;
    member.previous = previous;
    previous->next = &member;
    previous = &member;
  }
};

struct Node : Link {
  explicit Node(Count count) : argument(count.fired) {}

  std::uint64_t deadline = 0;
  std::uint64_t period = 0;
  void (*function)(void*) = [](void* fired) { Count{static_cast<std::uint64_t*>(fired)}(); };
  void* argument;
};

class TextbookWheel {
 public:
  static constexpr bool slots_hold_ids = false;

  explicit TextbookWheel(const Setup& setup) : nodes_(setup, setup.callback) {}

  void start(std::size_t timer, Millis delay) {
    file(nodes_[timer], now_ + static_cast<std::uint64_t>(delay.count()));
  }

  void start_every(std::size_t timer, Millis period) {
    nodes_[timer].period = static_cast<std::uint64_t>(period.count());
    start(timer, period);
  }

  void cancel(std::size_t timer) { nodes_[timer].unlink(); }

  void refresh(std::size_t timer, Millis delay) {
    cancel(timer);
    start(timer, delay);
  }

  void tick() {
    ++now_;
    for (auto level = static_cast<unsigned>(std::countr_zero(now_)) / level_bits; level > 0;
         --level) {
      drain(slot(level, now_), [this](Node& node) { file(node, node.deadline); });
    }
    drain(slot(0, now_), [this](Node& node) {
      if (node.period != 0) {
        file(node, now_ + node.period);
      }
      node.function(node.argument);
    });
  }

  const auto& slots() const { return nodes_; }

 private:
  static constexpr unsigned level_bits = 6;
  static constexpr std::size_t level_slots = 1U << level_bits;
  static constexpr std::size_t levels = (64 + level_bits - 1) / level_bits;

  Link& slot(unsigned level, std::uint64_t tick) {
    return levels_[level][(tick >> (level * level_bits)) % level_slots];
  }

  /// The level is that of the highest digit in which the deadline differs from now.
  void file(Node& node, std::uint64_t deadline) {
    const auto highest_bit = static_cast<unsigned>(63 - std::countl_zero((deadline ^ now_) | 1U));
    node.deadline = deadline;
    slot(highest_bit / level_bits, deadline).append(node);
  }

  template <class Visit>
  static void drain(Link& list, Visit visit) {
    while (!list.alone()) {
      auto& node = static_cast<Node&>(*list.next);
      node.unlink();
      visit(node);
    }
  }

  std::uint64_t now_ = 0;
  Slots<Node> nodes_;
  std::array<std::array<Link, level_slots>, levels> levels_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Menu menu;
  bench::add_virtual_time<bench::TextbookWheel>(menu[""]);
  return bench::serve(argc, argv, "", menu);
}
