#pragma once

#include <optional>

#include "acim/result/counter_kinds.hpp"
#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"
#include "acim/soc/power.hpp"
#include "acim/soc/tile/firing.hpp"
#include "acim/soc/tile/outgoing.hpp"

namespace acim::soc {

/// A conductance array with its row drivers. It fires one region at a time, and holds the columns
/// for as long as the ADC bank keeps its one credit.
class Array final : public Block {
 public:
  LinkIn<Firing> firings{*this, "firings"};
  LinkOut<Firing> columns{*this, "columns"};
  Outgoing<Fired> fired{*this, "fired"};
  std::optional<PowerPort> power;  ///< only under a power cap

  Array(const sc_core::sc_module_name& name, Context& context, std::string path,
        const NodePlan& plan, bool capped)
      : Block(name, context, std::move(path)), plan_(plan) {
    if (capped) power.emplace(*this);
  }

 private:
  enum class State { idle, power_stall, busy };

  void step(Cycle now) override;
  void fire(Firing firing, Cycle now);

  const NodePlan& plan_;
  bool firing_ = false;
  analog::ColumnSums sums_;

  StateTimer state_{
      *this,
      {{"idle_cycles", "No firing is under way"},
       {"power_stall_cycles", "A firing is ready, and waits for room under the power cap"},
       {result::kArrayBusy.name, result::kArrayBusy.meaning}}};
  Counter firings_{*this, result::kFirings};
  Counter row_drive_{*this, result::kRowDriveTime};
  Counter row_drives_{*this, result::kRowDrives};
  Counter macs_{*this, result::kArrayMacs};
};

}  // namespace acim::soc
