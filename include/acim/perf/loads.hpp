#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "acim/perf/work.hpp"

namespace acim::perf {

/// Numbers everything on the chip that serves one thing at a time: each resource at each place.
class Stations {
 public:
  /// A link's wire, and its virtual channels for each class of packet.
  enum Lane { kWire, kDataChannels, kControlChannels, kLanesOfLink };
  static constexpr int kToChip = 0;
  static constexpr int kToHost = 1;
  static constexpr int kDram = 2;

  explicit Stations(const Work& work);

  /// For the resources that a node has one of, apart from its links.
  static int of(int node, Resource resource) {
    return kDram + 1 + node * (kResources + 1) + static_cast<int>(resource);
  }
  /// The results of a systolic engine or a tensor DMA have a write port beside the SIMD unit's.
  static int engine_port(int node) { return of(node + 1, Resource{}) - 1; }
  /// The links from the terminals follow those from the routers.
  static int number(config::Link link) {
    return link.router * config::kPorts + static_cast<int>(link.port);
  }
  int entry_link(int node) const { return router_links_ + node; }
  int links() const { return (chip_links_ - links_) / kLanesOfLink; }
  int on_link(int link, Lane lane) const { return links_ + link * kLanesOfLink + lane; }
  int chip_link(int number) const { return chip_links_ + number; }
  int array(int number) const { return arrays_ + number; }
  bool is_in_network(int station) const { return station >= links_ && station < arrays_; }
  int count() const { return count_; }

  /// What a station is, with no cycles yet. None for virtual channels, whose times are too rough to
  /// be bounds.
  std::optional<Load> identify(int station) const;

 private:
  Load identify_link(int link) const;

  const Work& work_;
  int router_links_;
  int links_;
  int chip_links_;
  int arrays_;
  int count_;
};

/// The time that something takes of a station.
struct Passage {
  int station = 0;
  double cycles = 0;
};

/// For how long one sample keeps each station busy. The bounds, the bottleneck, the mapper's scores
/// and the estimate's queues all read this one table.
class Loads {
 public:
  explicit Loads(const Work& costed);

  /// Every resource that the program uses, the busiest first.
  std::vector<Load> list() const;
  /// The busiest station's cycles.
  double most() const { return most_; }
  /// A station's load, as a share of that.
  double share(int station) const { return cycles_[station] / most_; }

  /// What one of a transfer's packets takes of each station, from the sender's SRAM to the
  /// receivers'.
  const std::vector<Passage>& passages(int transfer) const { return passages_[transfer]; }
  /// Those at stations that are busy enough to have a queue, and the longest if it exceeds `pace`.
  std::vector<Passage> worth_following(std::span<const Passage> passages, double pace) const;
  bool has_queue(int station) const;

  const Work& work;
  const Stations stations;

 private:
  void add(int station, double cycles, std::optional<int> task);
  void add_task(int position);
  void add_message(const Message& message);
  void add_links(int position);

  std::vector<std::vector<Passage>> passages_;
  std::vector<double> cycles_;
  std::vector<std::vector<Share>> shares_;
  double most_ = 1;
};

/// What each of some accesses takes of the host link's two lanes, or of the DRAM.
std::array<Passage, 2> memory_passages(const config::Chip& chip, const MemoryWork& memory,
                                       const MemoryTraffic& traffic);

/// What a packet of so many words takes of one of the DMA's ports. It has two accesses under way,
/// each of which also spends two cycles on its links.
inline double dma_port_cycles(double words) { return std::max(words, words / 2 + 1); }

/// The cycles that a transfer's packets each lose in an empty network, to buffers that are shorter
/// than the credits' round trip.
double credit_waits(const config::NocConfig& noc, const Transfer& transfer);

/// A packet's time between two interfaces in an empty network.
double flight_cycles(const config::Chip& chip, int from, int to, Index flits);

/// The virtual channels that a class of packets has on each link.
int channels_for(const config::NocConfig& noc, bool control);

}  // namespace acim::perf
