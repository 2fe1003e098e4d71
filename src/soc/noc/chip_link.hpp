#pragma once

#include <deque>
#include <string>

#include "acim/result/counter_kinds.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"
#include "soc/noc/flit.hpp"

namespace acim::soc {

/// One direction of the serial link between two chips. Each link of the mesh that crosses there is
/// a lane, and the lanes take turns flit by flit. Every virtual channel of every lane keeps its own
/// buffers and credits, so sharing the wire adds no dependency between packets.
class ChipLink final : public Block {
 public:
  ChipLink(const sc_core::sc_module_name& name, Context& context, std::string path,
           const config::NocConfig& config);

  /// Ends the next lane in a router of the far chip, and returns its near end.
  LinkIn<Flit>& connect_lane(LinkIn<Flit>& receiver);

 private:
  struct Lane {
    Lane(ChipLink& owner, const std::string& name);

    LinkIn<Flit> in;
    LinkOut<Flit> out;
    std::uint64_t filled = 0;  ///< a bit for each virtual channel with flits here or on their way
    int next_vc = 0;
  };

  void step(Cycle now) override;
  bool send_from(Lane& lane, Cycle now);

  const int flit_bytes_;
  const double flit_cycles_;
  const LinkShape far_shape_;
  std::deque<Lane> lanes_;
  std::size_t connected_ = 0;
  std::size_t next_lane_ = 0;
  double free_at_ = 0;  ///< the wire keeps fractions of a cycle, so that its rate is exact
  Index flits_ = 0;

  Counter bytes_{*this, result::kCrossedBytes};
  Counter occupancy_{*this, result::kChipLinkOccupancy};
  Counter waits_{
      *this, {"link_waits", "flit-cycles", "Time that flits waited for their turn or a credit"}};
};

}  // namespace acim::soc
