#include "estimate/packet_mesh.hpp"

#include <algorithm>
#include <utility>

namespace acim::estimate {

/// The links that a transfer's packets cross, after a root that stands for their interface.
struct PacketMesh::Tree {
  struct Hop {
    Link* link = nullptr;
    int parent = 0;
    std::vector<int> next{};
    Receiver receiver{};
  };

  int source = 0;
  double flits = 0;
  double credit_waits = 0;  ///< that stretch a packet which is longer than a buffer
  std::vector<Receiver> receivers;
  std::vector<Hop> hops;
};

struct PacketMesh::Packet {
  const Tree* tree = nullptr;
  std::vector<Buffer*> held;  ///< at each hop, while the packet has room there
  int holds = 0;
};

/// A virtual channel's buffer at the far end of its link, or an interface's queue.
struct PacketMesh::Buffer {
  struct Entry {
    Packet* packet = nullptr;
    int hop = 0;
    double head = 0;
    double tail = 0;
  };
  struct Credit {
    double time = 0;
    double flits = 0;
  };

  /// When it can take so many flits of a new packet.
  double free_at(double flits, double now) {
    for (; !credits.empty() && credits.front().time <= now; credits.pop_front())
      room += credits.front().flits;
    constexpr double kRounding = 1e-6;
    double lacking = flits - room - kRounding;
    double time = owned_until;
    for (auto credit = credits.begin(); lacking > 0; lacking -= credit++->flits) {
      if (credit == credits.end()) return kNever;
      time = std::max(time, credit->time);
    }
    return time;
  }

  Unit* feeder = nullptr;
  double room = 0;
  double owned_until = 0;    ///< by the last packet to enter
  double front_until = 0;    ///< by the last to leave
  std::size_t branches = 0;  ///< that the front packet has yet to take
  std::deque<Entry> entries{};
  std::deque<Credit> credits{};
};

/// Gives its virtual channels to the packets that ask, in turn.
class PacketMesh::Link final : public Unit {
 public:
  Link(PacketMesh& mesh, int number, std::optional<int> chip_link)
      : Unit(mesh.machine_.agenda), mesh_(mesh), number_(number), chip_link_(chip_link) {
    const config::NocConfig& noc = mesh.noc_;
    const bool from_router = number < mesh.machine_.loads.stations.entry_link(0);
    allocation_ = from_router ? noc.vc_allocation_cycles : 0;
    latency_ = (from_router ? noc.switch_cycles : 1) + noc.link_cycles;
    depth_ = noc.buffer_flits;
    if (chip_link) {
      const double clock_hz = mesh.machine_.chip.clock_hz;
      const double flight = real(noc.crossing_cycles(clock_hz));
      flit_cycles_ = noc.crossing_flit_cycles(clock_hz);
      latency_ += flight + flit_cycles_;
      depth_ += depth_ + (flight + real(noc.hop_cycles())) / std::max(1.0, flit_cycles_);
    }
    channels_.resize(channels_for(noc, false), {.feeder = this, .room = depth_});
  }

  double depth() const { return depth_; }

  void request(Buffer& from, int hop, double time) {
    requests_.insert(std::ranges::upper_bound(requests_, time, {}, &Request::time),
                     {time, &from, hop});
    wake_at(time);
  }

  void credit_at(double time) {
    if (!requests_.empty()) wake_at(time);
  }

  void act(double now) override {
    while (!requests_.empty()) {
      const Request request = requests_.front();
      if (request.time > now) return wake_at(request.time);
      const double flits = std::min(depth_, request.from->entries.front().packet->tree->flits);
      double soonest = kNever;
      for (std::size_t tried = 0; tried < channels_.size() && soonest > now; ++tried) {
        if (++turn_ == channels_.size()) turn_ = 0;
        soonest = std::min(soonest, channels_[turn_].free_at(flits, now));
      }
      if (soonest > now) return wake_at(soonest);
      requests_.erase(requests_.begin());
      channels_[turn_].room -= flits;
      carry(request, channels_[turn_], now);
    }
  }

 private:
  struct Request {
    double time = 0;
    Buffer* from = nullptr;
    int hop = 0;
  };

  void carry(const Request& request, Buffer& channel, double now) {
    Machine& machine = mesh_.machine_;
    const Buffer::Entry entry = request.from->entries.front();
    Packet& packet = *entry.packet;
    const double flits = packet.tree->flits;
    // Credits and bursts take their time of the same stations.
    double begin = now + allocation_;
    for (const Stations::Lane lane : {Stations::kWire, Stations::kDataChannels})
      begin = machine.pass(machine.loads.stations.on_link(number_, lane), begin, flits) - flits;
    double tail = std::max(begin + flits + packet.tree->credit_waits, entry.tail);
    double head = begin;
    if (chip_link_) {
      const double cycles = flits * flit_cycles_;
      head = machine.pass(machine.loads.stations.chip_link(*chip_link_), begin, cycles) - cycles;
    }
    channel.owned_until = tail;
    const double far_tail = std::max(tail, head + flits * flit_cycles_) + latency_;
    packet.held[request.hop] = &channel;
    ++packet.holds;
    mesh_.leave(*request.from, request.hop, begin, tail);
    mesh_.enter(channel, packet, request.hop, head + latency_, far_tail);
  }

  PacketMesh& mesh_;
  int number_;
  std::optional<int> chip_link_;
  double allocation_ = 0;
  double latency_ = 0;
  double flit_cycles_ = 0;  ///< on a chip link
  double depth_ = 0;
  std::vector<Buffer> channels_;
  std::size_t turn_ = 0;
  std::vector<Request> requests_;
};

PacketMesh::PacketMesh(Machine& machine)
    : machine_(machine),
      noc_(machine.chip.noc),
      links_(machine.loads.stations.links()),
      interfaces_(noc_.terminals()) {}

PacketMesh::~PacketMesh() = default;

PacketMesh::Link& PacketMesh::link_at(int number, std::optional<int> chip_link) {
  if (!links_[number]) links_[number] = std::make_unique<Link>(*this, number, chip_link);
  return *links_[number];
}

void PacketMesh::watch(int node, Unit& sender) {
  interfaces_[node] = std::make_unique<Buffer>(Buffer{.feeder = &sender});
}

Index PacketMesh::backlog(int node) const { return std::ssize(interfaces_[node]->entries); }

const PacketMesh::Tree& PacketMesh::add_tree(int position, std::vector<Receiver> receivers) {
  const perf::Transfer& transfer = machine_.work.transfers[position];
  Link& entry = link_at(machine_.loads.stations.entry_link(transfer.source), std::nullopt);
  Tree& tree = *trees_.emplace_back(
      std::make_unique<Tree>(Tree{transfer.source,
                                  real(transfer.flits) / real(transfer.packets),
                                  credit_waits(noc_, transfer),
                                  std::move(receivers),
                                  {{.next = {1}}, {.link = &entry}}}));
  grow(tree, position, 1, config::attachment_of(noc_, transfer.source).node);
  return tree;
}

void PacketMesh::grow(Tree& tree, int transfer, int parent, config::Node router) {
  const std::vector<int>& destinations = machine_.work.transfers[transfer].destinations;
  for (const config::Link link : machine_.work.links[transfer]) {
    if (link.router != router_at(noc_, router)) continue;
    const auto hop = static_cast<int>(tree.hops.size());
    tree.hops[parent].next.push_back(hop);
    tree.hops.push_back({&link_at(Stations::number(link), chip_link_under(noc_, link)), parent});
    if (joins_routers(noc_, link)) {
      grow(tree, transfer, hop, neighbour(router, link.port));
      continue;
    }
    const auto destination = std::ranges::find_if(destinations, [&](int terminal) {
      const config::Attachment place = config::attachment_of(noc_, terminal);
      return config::Link{router_at(noc_, place.node), place.port} == link;
    });
    tree.hops[hop].receiver = std::move(tree.receivers[destination - destinations.begin()]);
  }
}

void PacketMesh::inject(const Tree& tree, double time) {
  if (spare_.empty()) spare_.push_back(packets_.emplace_back(std::make_unique<Packet>()).get());
  Packet& packet = *spare_.back();
  spare_.pop_back();
  packet.tree = &tree;
  packet.held.assign(tree.hops.size(), nullptr);
  enter(*interfaces_[tree.source], packet, 0, time, time);
}

void PacketMesh::enter(Buffer& buffer, Packet& packet, int hop, double head, double tail) {
  if (const Receiver& receiver = packet.tree->hops[hop].receiver)
    return release(packet, hop, std::max(head, receiver(tail)));
  buffer.entries.push_back({&packet, hop, head, tail});
  if (buffer.entries.size() == 1) present(buffer);
}

void PacketMesh::present(Buffer& buffer) {
  const Buffer::Entry& front = buffer.entries.front();
  const std::vector<Tree::Hop>& hops = front.packet->tree->hops;
  const double routed =
      std::max(front.head, buffer.front_until) + (front.hop > 0 ? noc_.routing_cycles : 0);
  buffer.branches = hops[front.hop].next.size();
  for (const int next : hops[front.hop].next) hops[next].link->request(buffer, next, routed);
}

/// The front packet takes the branch `hop`. Its room upstream is free once all of it fits ahead.
void PacketMesh::leave(Buffer& buffer, int hop, double begin, double tail) {
  buffer.front_until = std::max(buffer.front_until, tail);
  if (--buffer.branches > 0) return;
  Packet& packet = *buffer.entries.front().packet;
  const std::vector<Tree::Hop>& hops = packet.tree->hops;
  if (hops[hop].parent == 0) buffer.feeder->wake_at(begin);
  double ahead = hops[hop].receiver ? kNever : hops[hop].link->depth();
  for (int behind = hops[hop].parent; packet.held[behind] != nullptr;) {
    if (ahead >= packet.tree->flits) release(packet, behind, begin);
    ahead += hops[behind].link->depth();
    behind = hops[behind].parent;
    if (hops[behind].next.size() > 1) break;  // its other branches may be waiting still
  }
  buffer.entries.pop_front();
  if (!buffer.entries.empty()) present(buffer);
}

void PacketMesh::release(Packet& packet, int hop, double time) {
  Buffer& buffer = *std::exchange(packet.held[hop], nullptr);
  const Tree& tree = *packet.tree;
  time += noc_.credit_cycles + noc_.link_cycles;
  buffer.credits.push_back({time, std::min(tree.flits, tree.hops[hop].link->depth())});
  tree.hops[hop].link->credit_at(time);
  if (--packet.holds == 0) spare_.push_back(&packet);
}

}  // namespace acim::estimate
