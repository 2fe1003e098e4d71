#pragma once

#include "acim/soc/link.hpp"

namespace acim::soc {

/// A link with a queue in front, for small notices that their sender cannot wait to send.
template <class T>
class Outgoing {
 public:
  Outgoing(Block& owner, const char* name) : link_(owner, name) {}

  void connect(LinkIn<T>& receiver, LinkShape shape) { link_.connect(receiver, shape); }

  void post(T item, Cycle now) {
    backlog_.push(std::move(item));
    flush(now);
  }
  /// The owner calls this whenever it wakes.
  void flush(Cycle now) {
    while (!backlog_.empty() && link_.can_send(now)) link_.send(backlog_.pop(), now);
  }

 private:
  LinkOut<T> link_;
  Fifo<T> backlog_;
};

}  // namespace acim::soc
