#pragma once

#include <algorithm>
#include <vector>

#include "estimate/agenda.hpp"
#include "estimate/resources.hpp"

namespace acim::estimate {

/// What all the units of a run share: the time, and the queue at each station.
class Machine {
 public:
  explicit Machine(const Loads& costed)
      : loads(costed),
        work(loads.work),
        chip(work.chip),
        free_(loads.stations.count()),
        free_of_packets_(free_) {}

  double now() const { return agenda.now(); }
  double free_at(int station) const { return free_[station]; }

  /// Returns when the request is over. Requests are served in the order in which they are made.
  double serve(int station, double from, double cycles) {
    return free_[station] = std::max(free_[station], from) + cycles;
  }

  /// The same for packets of results or credits. The backlog of bursts at a station really waits at
  /// the DRAM, so these take turns with it and do not queue behind it.
  double pass(int station, double from, double cycles) {
    double& free = free_of_packets_[station];
    return free = std::min(serve(station, from, cycles), std::max(free, from) + 2 * cycles);
  }

  /// The same for an access to an SRAM. The banks do not stand idle until `from`, which may lie
  /// well ahead: they would serve the other ports first.
  double move(int node, Resource port, double from, const Access& access) {
    return move_through(Stations::of(node, port), node, from, access);
  }
  /// The same for the results of the systolic engine or the tensor DMA.
  double write_results(int node, double from, const Access& access) {
    return move_through(Stations::engine_port(node), node, from, access);
  }

  const Loads& loads;
  const Work& work;
  const config::Chip& chip;
  Agenda agenda;

 private:
  double move_through(int port, int node, double from, const Access& access) {
    double& free = free_[port];
    const double banks = serve(Stations::of(node, Resource::banks), now(), access.bank_cycles);
    return free = std::max(std::max(free, from) + access.words, access.words > 0 ? banks : 0);
  }

  std::vector<double> free_;
  std::vector<double> free_of_packets_;
};

}  // namespace acim::estimate
