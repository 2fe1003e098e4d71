#pragma once

#include <atomic>
#include <mutex>

namespace acim::kernel {

/// A value that the first thread to need it makes.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make&& make) const {
    if (!made_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      if (!made_.load(std::memory_order_relaxed)) value_ = make();
      made_.store(true, std::memory_order_release);
    }
    return value_;
  }

 private:
  mutable std::atomic<bool> made_ = false;
  mutable std::mutex mutex_;
  mutable T value_;
};

}  // namespace acim::kernel
