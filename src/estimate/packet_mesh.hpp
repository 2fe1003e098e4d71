#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "estimate/machine.hpp"

namespace acim::estimate {

/// The routers' data channels, packet by packet. A packet waits at the front of its buffer for a
/// virtual channel with room, and holds up all those behind it.
class PacketMesh {
 public:
  /// Takes a packet whose tail is at an interface by `time`, and returns when there was room for
  /// it.
  using Receiver = std::function<double(double time)>;
  struct Tree;

  explicit PacketMesh(Machine& machine);
  ~PacketMesh();

  /// For the transfer at `position`, with a receiver for each of its destinations.
  const Tree& add_tree(int position, std::vector<Receiver> receivers);
  /// Queues a packet at its interface, where it is by `time`.
  void inject(const Tree& tree, double time);
  /// The packets that a node's interface has yet to begin, and whom to wake as it begins one.
  Index backlog(int node) const;
  void watch(int node, Unit& sender);

 private:
  class Link;
  struct Buffer;
  struct Packet;

  Link& link_at(int number, std::optional<int> chip_link);
  void grow(Tree& tree, int transfer, int parent, config::Node router);
  void enter(Buffer& buffer, Packet& packet, int hop, double head, double tail);
  void present(Buffer& buffer);
  void leave(Buffer& buffer, int hop, double begin, double tail);
  void release(Packet& packet, int hop, double time);

  Machine& machine_;
  const config::NocConfig& noc_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<std::unique_ptr<Buffer>> interfaces_;  ///< by node
  std::vector<std::unique_ptr<Tree>> trees_;
  std::vector<std::unique_ptr<Packet>> packets_;
  std::vector<Packet*> spare_;
};

}  // namespace acim::estimate
