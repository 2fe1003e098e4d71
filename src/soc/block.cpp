#include "acim/soc/block.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "acim/base/cycles.hpp"
#include "acim/base/trace.hpp"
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

class Context::Ticker final : public sc_core::sc_module {
 public:
  Ticker(const sc_core::sc_module_name& name, Context& context)
      : sc_module(name), context_(context) {
#if SC_VERSION_MAJOR < 3
    SC_HAS_PROCESS(Ticker);
#endif
    SC_METHOD(tick);
    sensitive << due;
  }

  sc_core::sc_event due;

 private:
  void tick() { context_.tick(); }

  Context& context_;
};

Context::Mark::Mark(Rows& rows, std::size_t position) : bit(std::uint64_t{1} << position % 64) {
  if (position / 64 == rows.size()) rows.push_back(std::make_unique<Slots>());
  row = rows.back().get();
}

Context::Context(double clock_hz)
    : clock_hz_(clock_hz),
      period_(std::max<Index>(
          1, std::llround(1 / (clock_hz * sc_core::sc_get_time_resolution().to_seconds())))),
      last_cycle_(std::min(kMostCycles, (Index{1} << 62) / period_)),
      ticker_(std::make_unique<Ticker>(sc_core::sc_gen_unique_name("acim_clock"), *this)) {}

Context::~Context() {
  if (trace_) trace_->close(ticked_ + 1);
}

void Context::run(Cycle limit) {
  if (limit == kNever) {
    sc_core::sc_start();
  } else {
    sc_core::sc_start(time_of(limit), sc_core::SC_EXIT_ON_STARVATION);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Context::run_until(Cycle cycle) {
  sc_core::sc_start(time_of(cycle) - sc_core::sc_time_stamp());
  if (failure_) std::rethrow_exception(failure_);
}

Index Context::total(std::string_view name) const {
  Index sum = 0;
  for (const Block* block : blocks_) {
    for (const Counter* counter : block->counters_) {
      if (counter->kind().name == name) sum += counter->value();
    }
  }
  return sum;
}

result::Readings Context::read_counters(Cycle end) const {
  std::vector<Block*> sorted = blocks_;
  std::ranges::sort(sorted, {}, &Block::path);
  result::Readings readings;
  std::ptrdiff_t first_of_path = 0;
  for (const Block* block : sorted) {
    if (!readings.empty() && readings.back().block != block->path()) {
      first_of_path = std::ssize(readings);
    }
    for (const Counter* counter : block->counters_) {
      readings.push_back({block->path(), counter->kind(), counter->value()});
    }
    for (const StateTimer* timer : block->timers_) timer->read(block->path(), end, readings);
    std::ranges::sort(readings.begin() + first_of_path, readings.end(), {},
                      [](const result::Reading& reading) { return reading.kind.name; });
  }
  return readings;
}

void Context::check_drained() const {
  for (const Block* block : blocks_) {
    block->check_drained();
    for (const LinkEnd* link : block->links_) link->check_drained();
  }
}

void Context::start_trace(const TraceOptions& options) {
  if (!options.wanted()) return;
  std::vector<std::string> paths;
  paths.reserve(blocks_.size());
  for (const Block* block : blocks_) paths.push_back(block->path());
  trace_ = std::make_unique<Trace>(options, paths);
  for (Block* block : blocks_) {
    if (!trace_->covers(block->path())) continue;
    block->trace_ = trace_.get();
    for (StateTimer* timer : block->timers_) timer->start_trace(*trace_, block->path());
    for (LinkEnd* link : block->links_) link->start_trace(*trace_);
  }
}

void Context::finish_trace(Cycle end) {
  if (trace_) trace_->finish(end);
}

void Context::schedule(Block& block, Cycle cycle) {
  const bool ticking = stepping_ != nullptr;
  const bool in_hand = ticked_ < 0 ? cycle == 0 : cycle == ticked_ && &block == stepping_;
  if (in_hand || cycle == kNever) return;
  if (cycle > last_cycle_) refuse_long_run(last_cycle_);
  ensure(ticking ? cycle > ticked_ : time_of(cycle) > sc_core::sc_time_stamp(),
         "{}: a wake-up must lie in the future", block.path_);
  if (std::exchange(block.last_appointment_, cycle) == cycle) return;
  if (cycle != latest_.cycle || block.own_mark_.row != latest_.first->own_mark_.row) {
    file_latest();
    latest_ = {cycle, &block};
  }
  latest_.blocks |= block.own_mark_.bit;
  if (ticking) return;
  file_latest();
  if (cycle < armed_) arm(cycle);
}

void Context::file_latest() {
  if (latest_.blocks != 0) later_.push(std::exchange(latest_, {}));
}

void Context::arm(Cycle cycle) {
  armed_ = cycle;
  if (cycle != kNever) ticker_->due.notify(time_of(cycle) - sc_core::sc_time_stamp());
}

void Context::tick() {
  ticked_ = armed_;
  for (; !later_.empty() && later_.top().cycle == ticked_; later_.pop()) {
    const Appointment& due = later_.top();
    put_on_wheel(*due.first, ticked_);
    (*due.first->own_mark_.row)[ticked_ % kWheelCycles] |= due.blocks;
  }
  try {
    if (ticked_ >= next_observation_) next_observation_ = observer_(ticked_);
    step_due_blocks();
  } catch (...) {
    // The kernel would keep only the text of an exception that left a process.
    failure_ = std::current_exception();
    sc_core::sc_pause();
    return;
  }
  file_latest();
  Cycle next = later_.empty() ? kNever : later_.top().cycle;
  if (used_slots_ != 0) {
    const int first_slot = static_cast<int>((ticked_ + 1) % kWheelCycles);
    next = std::min(next, ticked_ + 1 + std::countr_zero(std::rotr(used_slots_, first_slot)));
  }
  arm(next);
}

void Context::step_due_blocks() {
  const Cycle now = ticked_;
  const auto slot = static_cast<std::uint64_t>(now) % kWheelCycles;
  open_cycles_ = kWheelCycles - 1;  // every slot but the one being emptied
  for (std::size_t group = 0; group < due_words_.size(); ++group) {
    for (auto words = std::exchange((*due_words_[group])[slot], 0); words != 0;
         words &= words - 1) {
      const std::size_t word = group * 64 + std::countr_zero(words);
      for (auto bits = std::exchange((*due_blocks_[word])[slot], 0); bits != 0; bits &= bits - 1) {
        stepping_ = blocks_[word * 64 + std::countr_zero(bits)];
        stepping_->step(now);
      }
    }
  }
  stepping_ = nullptr;
  open_cycles_ = 0;
  used_slots_ &= ~(std::uint64_t{1} << slot);
}

Block::Block(const sc_core::sc_module_name& name, Context& context) : Block(name, context, {}) {
  path_ = path_below_chip(*this);
}

Block::Block(const sc_core::sc_module_name& name, Context& context, std::string path)
    : sc_module(name),
      context_(context),
      own_mark_(context.due_blocks_, context.blocks_.size()),
      word_mark_(context.due_words_, context.blocks_.size() / 64),
      path_(std::move(path)) {
  context.blocks_.push_back(this);
  context.put_on_wheel(*this, 0);
}

void StateTimer::start_trace(Trace& trace, const std::string& block) {
  std::vector<std::string_view> names;
  names.reserve(states_.size());
  for (const State& state : states_) {
    names.push_back(state.name.substr(0, state.name.rfind("_cycles")));
  }
  track_ = &trace.add_states(block, names);
  track_->enter(current_, since_, {});
}

void StateTimer::record(std::string_view label) { track_->enter(current_, since_, label); }

void StateTimer::read(const std::string& block, Cycle end, result::Readings& readings) const {
  ensure(end >= since_, "{}: a state timer is read before its last change", block);
  for (std::size_t state = 0; state < states_.size(); ++state) {
    const Cycle open = state == current_ ? end - since_ : 0;
    readings.push_back(
        {block, {states_[state].name, "cycles", states_[state].meaning}, cycles_[state] + open});
  }
}

}  // namespace acim::soc
