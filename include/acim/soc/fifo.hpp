#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace acim::soc {

/// A queue in one ring of memory, which std::deque is too slow and too large to be on every link.
/// The first ring is inside the queue, since few grow and each further allocation is a cache miss.
/// There are always slots, so reading the front of an empty queue gives a stale item.
template <class T>
class Fifo {
 public:
  Fifo() = default;
  Fifo(Fifo&& other) noexcept
      : slots_(other.has_grown() ? std::exchange(other.slots_, other.first_.data())
                                 : first_.data()),
        mask_(std::exchange(other.mask_, kFirstMask)),
        head_(std::exchange(other.head_, 0)),
        tail_(std::exchange(other.tail_, 0)),
        first_(std::move(other.first_)) {}
  Fifo& operator=(Fifo&&) = delete;
  ~Fifo() {
    if (has_grown()) delete[] slots_;
  }

  bool empty() const { return head_ == tail_; }
  std::size_t size() const { return tail_ - head_; }
  T& operator[](std::size_t position) { return slots_[(head_ + position) & mask_]; }
  const T& operator[](std::size_t position) const { return slots_[(head_ + position) & mask_]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size() - 1]; }

  void push(T item) { push_slot() = std::move(item); }
  /// Adds a stale item, for the caller to overwrite in place.
  T& push_slot() {
    if (size() == mask_ + 1) grow();
    return slots_[tail_++ & mask_];
  }
  T pop() { return std::move(slots_[head_++ & mask_]); }
  /// Forgets the oldest item if `condition` holds, without a branch.
  void drop_if(bool condition) { head_ += static_cast<std::uint32_t>(condition); }
  /// Forgets the oldest item. A queue that empties starts again from its first slot, which is in
  /// the cache.
  void drop_and_rewind() {
    const std::uint32_t kept = 0U - static_cast<std::uint32_t>(++head_ != tail_);
    head_ &= kept;
    tail_ &= kept;
  }

 private:
  static constexpr std::uint32_t kFirstMask = 1;

  bool has_grown() const { return mask_ != kFirstMask; }

  [[gnu::noinline]] void grow() {
    const std::uint32_t count = mask_ + 1;
    T* larger = new T[std::size_t{2} * count]();
    for (std::uint32_t i = 0; i < count; ++i) larger[i] = std::move((*this)[i]);
    if (has_grown()) delete[] slots_;
    slots_ = larger;
    mask_ = 2 * count - 1;
    head_ = 0;
    tail_ = count;
  }

  T* slots_ = first_.data();
  std::uint32_t mask_ = kFirstMask;
  std::uint32_t head_ = 0;
  std::uint32_t tail_ = 0;
  std::array<T, kFirstMask + 1> first_{};
};

}  // namespace acim::soc
