#include "acim/soc/block.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "acim/soc/counter.hpp"
#include "acim/soc/link.hpp"

namespace acim::soc {
namespace {

/// Counters must be named alike wherever a user's platform puts the chip.
std::string path_below_chip(const sc_core::sc_object& object) {
  const sc_core::sc_object* parent = object.get_parent_object();
  if (parent == nullptr || std::string_view(parent->kind()) == "acim_chip") {
    return object.basename();
  }
  return path_below_chip(*parent) + "." + object.basename();
}

}  // namespace

Context::Context(double clock_hz)
    : clock_hz_(clock_hz),
      period_(std::max<Index>(
          1, std::llround(1 / (clock_hz * sc_core::sc_get_time_resolution().to_seconds())))) {}

void Context::run(Cycle limit) {
  if (limit == kNever) {
    sc_core::sc_start();
  } else {
    sc_core::sc_start(time_of(limit), sc_core::SC_EXIT_ON_STARVATION);
  }
  if (failure_) std::rethrow_exception(failure_);
}

result::Readings Context::read_counters(Cycle end) const {
  result::Readings readings;
  for (const Block* block : blocks_) {
    for (const Counter* counter : block->counters_) {
      readings.push_back({block->path(), counter->kind(), counter->value()});
    }
    for (const StateTimer* timer : block->timers_) timer->read(block->path(), end, readings);
  }
  std::ranges::sort(readings, [](const result::Reading& a, const result::Reading& b) {
    return std::tie(a.block, a.kind.name) < std::tie(b.block, b.kind.name);
  });
  return readings;
}

void Context::check_drained() const {
  for (const Block* block : blocks_) {
    block->check_drained();
    for (const LinkEnd* link : block->links_) link->check_drained();
  }
}

Block::Block(const sc_core::sc_module_name& name, Context& context)
    : sc_module(name), context_(context), path_(path_below_chip(*this)) {
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(Block);
#endif
  SC_METHOD(on_wake);
  sensitive << wake_;
  context.blocks_.push_back(this);
}

void Block::wake_at(Cycle cycle) {
  if (cycle == armed_) return;
  if (cycle > armed_) {
    later_.push(cycle);
    return;
  }
  // An event keeps only its earliest notification, so the one displaced waits its turn here.
  if (armed_ != kNever) later_.push(armed_);
  arm(cycle);
}

void Block::arm(Cycle cycle) {
  const sc_core::sc_time due = context_.time_of(cycle);
  ensure(due > sc_core::sc_time_stamp(), "{}: a wake-up must lie in the future", path_);
  armed_ = cycle;
  wake_.notify(due - sc_core::sc_time_stamp());
}

void Block::on_wake() {
  const Cycle now = armed_;
  try {
    step(now);
    while (!later_.empty() && later_.top() <= now) later_.pop();
    armed_ = kNever;
    if (!later_.empty()) arm(later_.top());
  } catch (...) {
    // The kernel would keep only the text of an exception that left a process.
    if (!context_.failure_) context_.failure_ = std::current_exception();
    sc_core::sc_pause();
  }
}

void StateTimer::read(const std::string& block, Cycle end, result::Readings& readings) const {
  ensure(end >= since_, "{}: a state timer is read before its last change", block);
  for (std::size_t state = 0; state < states_.size(); ++state) {
    const Cycle open = state == current_ ? end - since_ : 0;
    readings.push_back(
        {block, {states_[state].name, "cycles", states_[state].meaning}, cycles_[state] + open});
  }
}

}  // namespace acim::soc
