#include "acim/soc/tile/systolic.hpp"

#include <algorithm>

namespace acim::soc {
namespace {

bool ends_depth(const artifact::Product& product, const artifact::Section& section) {
  return section.depth.end == product.extents().depth;
}

}  // namespace

Systolic::Systolic(const sc_core::sc_module_name& name, Context& context, const config::Chip& chip,
                   const NodePlan& plan, result::Timeline& timeline)
    : Block(name, context),
      gate(*this, plan, artifact::Engine::systolic),
      dram(*this, chip),
      config_(chip.digital),
      pipeline_cycles_(chip.simd.pipeline_cycles),
      plan_(plan),
      timeline_(timeline) {
  for (const TaskPlan& task : plan.tasks) {
    std::unique_ptr<Duty>& duty = duties_.emplace_back();
    if (!task.task->blocking) continue;
    const artifact::Blocking& blocking = *task.task->blocking;
    duty = std::make_unique<Duty>(Duty{task,
                                       blocking,
                                       {*plan.program, *task.task},
                                       {chip, blocking.format, task.task->operation.float_sum}});
    if (plan.has_values) duty->values.emplace(*plan.program, chip, task);
    const artifact::Room room = room_of(duty->product, duty->blocking);
    duty->sum_reserve = room.sum_blocks(config_) * room.sums;
  }
}

void Systolic::step(Cycle now) {
  gate.poll(now);
  completions.flush(now);
  dram.collect(now);
  take_replies(now);
  if (array_free_ && *array_free_ <= now) {
    operand_bytes_ -= operands_.front().bytes;
    operands_.pop_front();
    array_free_.reset();
    if (operands_.empty()) sum_reserve_ = 0;
  }
  drain(now);
  load(now);
  compute(now);
  dram.issue(now);
  high_water_.raise_to(operand_bytes_ + sum_bytes_);
  state_.enter(state(now), now, array_empty_ > now ? array_task_ : std::string_view{});
}

void Systolic::take_replies(Cycle now) {
  while (sram.replies.peek(now, kWrite) != nullptr) {
    const Step step = sram.replies.pop(now, kWrite).step;
    completions.finish(step, now);
    Duty& duty = *duties_[step.task];
    if (step.index < duty.plan.steps) duty.first_sample.end = now;
    --writes_;
  }
  while (sram.replies.peek(now, kRead) != nullptr) {
    const Access reply = sram.replies.pop(now, kRead);
    Held* block = reading_.pop();
    if (block == nullptr) continue;
    --block->unanswered;
    const std::byte* next = reply.data.data();
    for (const Access::Piece& piece : reply.pieces) {
      const Index size = block->job->duty->plan.sources[piece.source].element_bytes;
      std::copy_n(next, piece.elements.size() * size,
                  block->job->values.place_of(piece.source, piece.elements.first, size));
      next += piece.elements.size() * size;
    }
  }
}

void Systolic::load(Cycle now) {
  while (true) {
    while (!unsent_.empty() && sram.requests.can_send(now, kRead))
      sram.requests.send(unsent_.pop(), now, kRead);
    if (!unsent_.empty() || dram.has_loads_to_issue()) return;
    if (!next_) {
      if (!begin_step(now)) return;
      continue;
    }
    Job& job = jobs_.back();
    const Duty& duty = *job.duty;
    const Index bytes = duty.product.operand_bytes(next_->extents(), duty.blocking.format);
    if (!has_room(bytes, duty)) return;
    operand_bytes_ += bytes;
    sum_reserve_ = std::max(sum_reserve_, duty.sum_reserve);
    load_block(operands_.emplace_back(Held{&job, *next_, bytes}));
    next_ = duty.product.next(*next_, duty.blocking);
  }
}

/// The oldest sample goes first, and within it the task that is nearest to the output.
bool Systolic::begin_step(Cycle now) {
  if (std::ssize(jobs_) == artifact::kMostSystolicSteps || gate.granted().empty()) return false;
  const Step step = std::ranges::min(gate.granted(), {}, [&](const Step& each) {
    return std::pair(each.index / plan_.tasks[each.task].steps, -each.task);
  });
  gate.start(now, [&](const Step& each) { return each.task == step.task; });
  Duty& duty = *duties_[step.task];
  Job& job = jobs_.emplace_back(Job{step, &duty});
  for (const SourcePlan& source : duty.plan.sources)
    job.reaches.push_back(source.walk.reach(duty.plan.nest_step(step.index).first));
  if (duty.values) job.values = duty.values->begin(job.reaches);
  if (step.index == 0) duty.first_sample.first = now;
  unsent_.push(check_step(plan_, step));
  reading_.push(nullptr);
  next_ = duty.product.first(duty.blocking);
  return true;
}

/// With a double buffer, the loader runs as far ahead as the scratchpad allows.
bool Systolic::has_room(Index bytes, const Duty& duty) const {
  if (!config_.double_buffer && !operands_.empty()) return false;
  const Index for_sums = std::max({sum_bytes_, sum_reserve_, duty.sum_reserve});
  return operand_bytes_ + bytes + for_sums <= config_.scratchpad_bytes;
}

void Systolic::load_block(Held& block) {
  const Duty& duty = *block.job->duty;
  const artifact::Product& product = duty.product;
  if (product.loads_inputs(block.section)) load_source(block, 0);
  if (product.loads_weights(block.section)) {
    if (product.has_constant_weights()) {
      const Range bytes = product.weights_in_image(block.section, duty.blocking.format);
      // A lone int4 weight may have come in the byte of the one before it.
      if (!bytes.empty()) load_constant(block, {&bytes, 1});
    } else {
      load_source(block, 1);
    }
  }
  if (!ends_depth(product, block.section)) return;
  const auto inputs = static_cast<int>(duty.plan.task->operation.inputs.size());
  for (int source = inputs; source < std::ssize(duty.plan.sources); ++source)
    load_source(block, source);
}

void Systolic::load_source(Held& block, int source) {
  const Job& job = *block.job;
  const Duty& duty = *job.duty;
  const kernel::Operand& operand = artifact::walked_operand(*duty.plan.task, source);
  duty.product.runs(operand.address, duty.plan.nest_step(job.step.index).first, block.section,
                    runs_);
  for (Range& run : runs_) run = overlap(run, job.reaches[source]);
  std::erase_if(runs_, [](Range run) { return run.empty(); });
  if (runs_.empty()) return;
  if (duty.plan.sources[source].ring) return load_stream(block, source);
  const Index start = duty.product.offset_in_image(operand.tensor, duty.blocking.format);
  const Index size = duty.plan.sources[source].element_bytes;
  for (Range& run : runs_) run = {start + run.first * size, start + run.end * size};
  load_constant(block, runs_);
}

/// The kernels have the constants' values already, so only their time is taken here.
void Systolic::load_constant(Held& block, std::span<const Range> bytes) {
  Duty& duty = *block.job->duty;
  const std::optional<Index> in_dram = duty.blocking.dram_address;
  const Index start = in_dram ? *in_dram : duty.blocking.sram_address.value();
  Access access;
  for (const Range run : bytes) {
    const Range addresses{start + run.first, start + run.end};
    block.filled += run.size();
    if (in_dram) {
      dram.load({addresses, nullptr, &block.unanswered});
      count_dram(duty, loaded_bytes_, run.size());
    } else {
      access.addresses.push_back(addresses);
    }
  }
  if (in_dram) return;
  ++block.unanswered;
  unsent_.push(std::move(access));
  reading_.push(&block);
}

void Systolic::load_stream(Held& block, int source) {
  Job& job = *block.job;
  Duty& duty = *job.duty;
  const SourcePlan& planned = duty.plan.sources[source];
  const RingPlan& ring = plan_.rings[planned.ring.value()];
  const Index size = planned.element_bytes;
  const Index start = ring.start_of(job.step.index / duty.plan.steps);
  Access access;
  for (const Range run : runs_) {
    const Range kept = ring.window.positions({run.first * size, run.end * size});
    const Range positions = shifted(kept, start);
    if (positions.empty()) continue;
    block.filled += positions.size();
    if (ring.in_dram) {
      std::byte* place = duty.values ? job.values.place_of(source, run.first, size) : nullptr;
      ring.for_each_address(positions, [&](Range addresses) {
        dram.load({addresses, place, &block.unanswered});
        if (place != nullptr) place += addresses.size();
      });
      count_dram(duty, loaded_bytes_, positions.size());
      continue;
    }
    add_addresses(ring, positions, access.addresses);
    if (!duty.values) continue;
    ring.window.for_each_source(kept, [&](Range bytes) {
      access.pieces.push_back({source, {bytes.first / size, bytes.end / size}});
    });
  }
  if (ring.in_dram) return;
  ++block.unanswered;
  unsent_.push(std::move(access));
  reading_.push(&block);
}

void Systolic::compute(Cycle now) {
  if (array_free_ || operands_.empty() || operands_.front().unanswered > 0) return;
  const Held& block = operands_.front();
  Duty& duty = *block.job->duty;
  const artifact::Extents extents = block.section.extents();
  const bool continues = block.section.depth.first > 0;
  const Index sums = duty.product.sum_bytes(extents);
  if (!continues && operand_bytes_ + sum_bytes_ + sums > config_.scratchpad_bytes) return;
  if (!continues) sum_bytes_ += sums;

  const digital::Work work = duty.product.work_on(block.section, duty.blocking.dataflow, config_);
  array_free_ = now + work.interval;
  array_empty_ = std::max(array_empty_, now + work.latency);
  array_task_ = duty.plan.task->name;
  wake_at(*array_free_);
  wake_at(array_empty_);
  if (ends_depth(duty.product, block.section))
    sums_.push_back({block.job, block.section, sums, 0, 0, array_empty_});

  ++blocks_;
  const Index bytes = block.filled + duty.product.array_bytes(work, duty.blocking.format);
  count(duty, {.work = work, .scratchpad_bytes = bytes}, {now, *array_free_});
}

void Systolic::drain(Cycle now) {
  if (lanes_free_ && *lanes_free_ <= now) {
    store(sums_[finished_sums_++]);
    lanes_free_.reset();
  }
  if (!lanes_free_ && finished_sums_ < sums_.size() && sums_[finished_sums_].ready <= now) {
    const Held& sums = sums_[finished_sums_];
    Duty& duty = *sums.job->duty;
    const Index operations = duty.product.output_operations(sums.section.extents());
    lanes_free_ = now + ceil_div(operations, config_.output_lanes);
    wake_at(*lanes_free_);
    count(duty, {.work = {}, .scratchpad_bytes = sums.bytes, .operations = operations},
          {now, *lanes_free_});
  }
  for (; finished_sums_ > 0 && sums_.front().unanswered == 0; --finished_sums_) {
    const Held& sums = sums_.front();
    const Duty& duty = *sums.job->duty;
    if (!duty.product.next(sums.section, duty.blocking)) {
      if (!sram.requests.can_send(now, kWrite)) return;
      end_step(now);
    }
    sum_bytes_ -= sums.bytes;
    sums_.pop_front();
  }
}

/// Results for the SRAM are written together at the step's end, into the room that it reserved.
void Systolic::store(Held& sums) {
  Job& job = *sums.job;
  Duty& duty = *job.duty;
  const TaskPlan& task = duty.plan;
  if (!task.dram_ring) return;
  duty.product.runs(duty.product.results(), 0, sums.section, runs_);
  if (duty.values) duty.values->compute(job.step.index, runs_, job.values);
  const Index size = task.element_bytes;
  const Index start = job.step.index / task.steps *
                      element_count(plan_.program->tensors[task.task->output].shape) * size;
  auto next = runs_.begin();
  task.scatter.for_each_run(task.nest_step(job.step.index).first, [&](Range written, Index first) {
    for (; next != runs_.end() && next->first * size < first + written.size(); ++next) {
      const Range bytes =
          overlap({next->first * size, next->end * size}, {first, first + written.size()});
      std::byte* place = duty.values ? &job.values.results[bytes.first] : nullptr;
      for_each_in_ring(*task.dram_ring, shifted(bytes, start + written.first - first),
                       [&](Range addresses) {
                         dram.store({addresses, place, &sums.unanswered});
                         if (place != nullptr) place += addresses.size();
                       });
      count_dram(duty, stored_bytes_, bytes.size());
      if (next->end * size > bytes.end) break;  // it goes on in the next run of the output
    }
  });
}

void Systolic::end_step(Cycle now) {
  Job& job = jobs_.front();
  const Duty& duty = *job.duty;
  if (duty.values) {
    duty.values->check_sums(job.step.index, job.values);
    const Range all{0, duty.plan.step_bytes / duty.plan.element_bytes};
    if (!duty.plan.dram_ring) duty.values->compute(job.step.index, {&all, 1}, job.values);
  }
  Access write = write_step(plan_, job.step, job.values.results);
  release_step(plan_, write);
  sram.requests.send_at(std::move(write), now, now + pipeline_cycles_, kWrite);
  ++writes_;
  jobs_.pop_front();
}

void Systolic::count(Duty& duty, const result::SystolicTally& done, Range cycles) {
  passes_ += done.work.passes;
  feed_time_ += done.work.interval;
  macs_ += done.work.macs;
  clocked_ += done.work.clocked_cell_cycles;
  scratchpad_bytes_ += done.scratchpad_bytes;
  operations_ += done.operations;
  duty.tally.work += done.work;
  duty.tally.scratchpad_bytes += done.scratchpad_bytes;
  duty.tally.operations += done.operations;
  timeline_.add_digital(cycles, duty.prices.energy_j(done).total());
}

void Systolic::count_dram(Duty& duty, Counter& counter, Index bytes) {
  counter += bytes;
  duty.tally.dram_bytes += bytes;
}

Systolic::State Systolic::state(Cycle now) const {
  if (array_empty_ > now) return State::busy;
  if (operands_.empty() ? next_ && sums_.empty() : operands_.front().unanswered > 0)
    return State::load_wait;
  if (!jobs_.empty() || writes_ > 0) return State::drain_wait;
  return static_cast<State>(gate.stall());
}

void Systolic::check_drained() const {
  if (!jobs_.empty() || writes_ > 0) fail<ChipFailure>("{} ends with steps under way", path());
}

void Systolic::add_tallies(std::vector<result::TaskTally>& tallies) const {
  for (const std::unique_ptr<Duty>& duty : duties_) {
    if (!duty) continue;
    tallies[duty->plan.id].systolic = duty->tally;
    if (duty->plan.steps > 0) tallies[duty->plan.id].first_sample = duty->first_sample;
  }
}

}  // namespace acim::soc
