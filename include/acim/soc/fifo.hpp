#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace acim::soc {

/// A queue in one ring of memory, which std::deque is too slow and too large to be on every link.
template <class T>
class Fifo {
 public:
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

 private:
  [[gnu::noinline]] void grow() {
    std::vector<T> larger(2 * slots_.size());
    for (std::size_t i = 0; i < size(); ++i) larger[i] = std::move((*this)[i]);
    tail_ = size();
    head_ = 0;
    mask_ = larger.size() - 1;
    slots_ = std::move(larger);
  }

  std::vector<T> slots_ = std::vector<T>(2);
  std::size_t mask_ = 1;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace acim::soc
