#include "acim/soc/memory/iommu.hpp"

#include <algorithm>

#include "acim/soc/memory/ports.hpp"

namespace acim::soc {

using Mode = config::IommuConfig::Mode;

Iommu::Iommu(Block& owner, const config::IommuConfig& config)
    : config_(config),
      walk_cycles_(whole_cycles(config.walk_s * owner.context().clock_hz())),
      fault_cycles_(whole_cycles(config.fault_s * owner.context().clock_hz())),
      misses_(owner, {"tlb_misses", "bursts", "Waited for a page-table walk of their own"}),
      faults_(owner, {"page_faults", "pages", "Mapped by the host while a burst waited"}) {}

Cycle Iommu::translate(Address address, Cycle now) {
  if (config_.mode == Mode::off) return now;
  const Index page = address / config_.page_bytes;
  if (const auto hit = entry_of_page_.find(page); hit != entry_of_page_.end()) {
    tlb_.splice(tlb_.begin(), tlb_, hit->second);
    return std::max(now, hit->second->valid_from);
  }
  ++misses_;
  if (std::ssize(tlb_) == config_.tlb_entries) {
    entry_of_page_.erase(tlb_.back().page);
    tlb_.pop_back();
  }
  tlb_.push_front({page, walk(page, now)});
  entry_of_page_[page] = tlb_.begin();
  return tlb_.front().valid_from;
}

Cycle Iommu::walk(Index page, Cycle now) {
  walker_free_ = std::max(walker_free_, now) + walk_cycles_;
  if (config_.mode == Mode::pinned) return walker_free_;
  if (!mapped_from_.contains(page)) {
    ++faults_;
    host_free_ = std::max(host_free_, walker_free_) + fault_cycles_;
    mapped_from_[page] = host_free_;
  }
  return std::max(walker_free_, mapped_from_[page]);
}

}  // namespace acim::soc
