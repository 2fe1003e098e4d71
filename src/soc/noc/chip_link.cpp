#include "soc/noc/chip_link.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace acim::soc {
namespace {

/// The far buffer also holds what one virtual channel can send during a credit's round trip.
LinkShape crossing_shape(const config::NocConfig& noc, double clock_hz) {
  const Cycle flight = noc.crossing_cycles(clock_hz);
  const double flit_cycles = std::max(1.0, noc.crossing_flit_cycles(clock_hz));
  const auto round_trip = static_cast<double>(2 * flight + noc.credit_cycles + noc.hop_cycles());
  return {.depth = noc.buffer_flits + static_cast<int>(std::ceil(round_trip / flit_cycles)) + 1,
          .channels = noc.vcs,
          .latency = flight,
          .credit_latency = noc.credit_cycles + flight};
}

}  // namespace

ChipLink::Lane::Lane(ChipLink& owner, const std::string& name)
    : in(owner, ("from_" + name).c_str()), out(owner, ("to_" + name).c_str()) {
  in.flag_items_in(filled, 0);
}

ChipLink::ChipLink(const sc_core::sc_module_name& name, Context& context, std::string path,
                   const config::NocConfig& config)
    : Block(name, context, std::move(path)),
      flit_bytes_(config.flit_bytes),
      flit_cycles_(config.crossing_flit_cycles(context.clock_hz())),
      far_shape_(crossing_shape(config, context.clock_hz())) {
  for (int lane = 0; lane < config.width * config.networks; ++lane) {
    lanes_.emplace_back(*this, fmt::format("lane_{}", lane));
  }
}

LinkIn<Flit>& ChipLink::connect_lane(LinkIn<Flit>& receiver) {
  Lane& lane = lanes_.at(connected_++);
  lane.out.connect(receiver, far_shape_);
  return lane.in;
}

void ChipLink::step(Cycle now) {
  const auto wire_is_free = [&] { return free_at_ < static_cast<double>(now + 1); };
  // A whole turn without a flit leaves the pointer where it was.
  for (std::size_t passed = 0; passed < lanes_.size() && wire_is_free();) {
    passed = send_from(lanes_[next_lane_], now) ? 0 : passed + 1;
    if (++next_lane_ == lanes_.size()) next_lane_ = 0;
  }
  if (!wire_is_free()) wake_at(static_cast<Cycle>(free_at_));
}

bool ChipLink::send_from(Lane& lane, Cycle now) {
  VcSet ready = 0;
  for_each_bit(lane.filled, [&](int vc) {
    if (lane.in.arrival(vc) <= now && lane.out.can_send(now, vc)) ready |= VcSet{1} << vc;
  });
  if (ready == 0) return false;
  const int vc = round_robin(ready, lane.next_vc);
  lane.next_vc = vc + 1;
  waits_ += now - lane.in.arrival(vc);
  free_at_ = std::max(free_at_, static_cast<double>(now)) + flit_cycles_;
  lane.out.send_at(lane.in.pop(now, vc), now, static_cast<Cycle>(std::ceil(free_at_)), vc);
  bytes_ += flit_bytes_;
  occupancy_.raise_to(std::llround(static_cast<double>(++flits_) * flit_cycles_));
  return true;
}

}  // namespace acim::soc
