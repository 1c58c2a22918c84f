#pragma once

#include <tickwheel/core/detail/compiler.hpp>

#include <cassert>
#include <utility>

namespace tickwheel::detail {

struct Link {
  Link* next;
  Link* prev;

  /// Takes it out of whichever list it is in. Its own pointers keep their stale values.
  TICKWHEEL_INLINE void unlink() const noexcept {
    Link* const following = next;
    Link* const preceding = prev;
    following->prev = preceding;
    preceding->next = following;
  }

  TICKWHEEL_INLINE void prefetch_neighbours() const noexcept {
    prefetch(next);
    prefetch(prev);
  }
};

/// A circular intrusive list. Its head is a link too, so that unlinking needs no branch and need
/// not know the list. It is unusable until `reset`, so that unused lists are never touched.
class List : public Link {
 public:
  List() = default;
  List(const List&) = delete;
  List& operator=(const List&) = delete;
  ~List() = default;

  void reset() noexcept { next = prev = this; }
  [[nodiscard]] bool empty() const noexcept { return next == this; }

  TICKWHEEL_INLINE void push_back(Link& link) noexcept { append(link, link); }
  TICKWHEEL_INLINE void push_front(Link& link) noexcept {
    Link& head = *next;
    link.prev = this;
    head.prev = &link;
    link.next = &head;
    next = &link;
  }

  /// Appends a chain of links, from `first` to `last`, that is in no other list any more.
  TICKWHEEL_INLINE void append(Link& first, Link& last) noexcept {
    Link& tail = *prev;
    last.next = this;
    tail.next = &first;
    first.prev = &tail;
    prev = &last;
  }

  TICKWHEEL_INLINE Link& pop_front() noexcept {
    assert(!empty());
    Link& first = *next;
    Link* const second = first.next;
    next = second;
    second->prev = this;
    return first;
  }

  /// Empties the list, passing each link to `take`, which may put it in another.
  template <class Take>
  void take_all(Take&& take) noexcept {
    for (Link* link = next; link != this;) {
      take(*std::exchange(link, link->next));
    }
    reset();
  }

  /// The same, but the links for which `take` returns false stay, in their order.
  template <class Take>
  void take_if(Take&& take) noexcept {
    Link* link = next;
    reset();
    while (link != this) {
      if (Link& taken = *std::exchange(link, link->next); !take(taken)) {
        push_back(taken);
      }
    }
  }

  /// Drops every link after `last`, which is in the list or is its head, without touching them.
  void truncate_after(Link& last) noexcept {
    last.next = this;
    prev = &last;
  }
};

}  // namespace tickwheel::detail
