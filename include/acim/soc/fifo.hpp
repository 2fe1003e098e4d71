#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace acim::soc {

/// A queue in one ring of memory, which std::deque is too slow and too large to be on every link.
/// The ring always has slots, so reading the front of an empty queue gives a stale item.
template <class T>
class Fifo {
 public:
  Fifo() = default;
  Fifo(const Fifo& other) {
    for (std::size_t i = 0; i < other.size(); ++i) push(other[i]);
  }
  Fifo(Fifo&&) noexcept = default;
  Fifo& operator=(Fifo other) noexcept {
    slots_ = std::move(other.slots_);
    mask_ = other.mask_;
    head_ = other.head_;
    tail_ = other.tail_;
    return *this;
  }
  ~Fifo() = default;

  bool empty() const { return head_ == tail_; }
  std::size_t size() const { return tail_ - head_; }
  T& operator[](std::size_t position) { return slots_[(head_ + position) & mask_]; }
  const T& operator[](std::size_t position) const { return slots_[(head_ + position) & mask_]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size() - 1]; }

  void push(T item) {
    if (size() == mask_ + 1) grow();
    slots_[tail_++ & mask_] = std::move(item);
  }
  T pop() { return std::move(slots_[head_++ & mask_]); }
  /// Forgets the oldest item if `condition` holds, without a branch.
  void drop_if(bool condition) { head_ += static_cast<std::uint32_t>(condition); }
  /// Like `pop`, but a queue that empties starts again from its first slot, which is in the cache.
  T pop_and_rewind() {
    T item = pop();
    const std::uint32_t kept = 0U - static_cast<std::uint32_t>(head_ != tail_);
    head_ &= kept;
    tail_ &= kept;
    return item;
  }

 private:
  [[gnu::noinline]] void grow() {
    const std::uint32_t count = mask_ + 1;
    auto larger = std::make_unique<T[]>(std::size_t{2} * count);
    for (std::uint32_t i = 0; i < count; ++i) larger[i] = std::move((*this)[i]);
    slots_ = std::move(larger);
    mask_ = 2 * count - 1;
    head_ = 0;
    tail_ = count;
  }

  std::unique_ptr<T[]> slots_ = std::make_unique<T[]>(2);
  std::uint32_t mask_ = 1;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
};

}  // namespace acim::soc
