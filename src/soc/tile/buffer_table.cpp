#include "acim/soc/tile/buffer_table.hpp"

#include <utility>

namespace acim::soc {

using artifact::Wait;

void BufferTable::Tally::add(Range positions, Index token_bytes) {
  const Index first = std::max(whole, positions.first / token_bytes);
  std::size_t next = first % bytes.size();
  for (Index start = first * token_bytes; start < positions.end; start += token_bytes) {
    bytes[next] += overlap(positions, {start, start + token_bytes}).size();
    if (++next == bytes.size()) next = 0;
  }
  pass_whole_tokens(token_bytes);
}

Index BufferTable::Tally::give_up(Index token, Index token_bytes) {
  if (token <= whole) return 0;
  Index dropped = 0;
  for (Index left = std::min(token - whole, std::ssize(bytes)); left > 0; --left) {
    dropped += std::exchange(bytes[slot], 0);
    if (++slot == bytes.size()) slot = 0;
  }
  whole = token;
  slot = token % bytes.size();
  pass_whole_tokens(token_bytes);
  return dropped;
}

void BufferTable::Tally::pass_whole_tokens(Index token_bytes) {
  for (; bytes[slot] == token_bytes; ++whole) {
    bytes[slot] = 0;
    if (++slot == bytes.size()) slot = 0;
  }
}

BufferTable::BufferTable(const NodePlan& plan)
    : plan_(plan), rings_(plan.rings.size()), rooms_(plan.rooms.size()), tasks_(plan.tasks.size()) {
  for (int room = 0; room < std::ssize(rooms_); ++room) {
    if (const std::optional<int> ring = plan.rooms[room].ring) rings_[*ring].room = room;
  }
  reset(0);
}

void BufferTable::reset(Index sample) {
  for (std::size_t position = 0; position < tasks_.size(); ++position) {
    Task& task = tasks_[position];
    if (task.claim || task.retired != task.next_step) {
      fail<ChipFailure>("{} was reset with a step under way: raise controller.timeout_cycles",
                        describe_task(*plan_.program, plan_.tasks[position].id));
    }
    task.next_step = task.retired = sample * plan_.tasks[position].steps;
    task.opened = sample;
  }
  next_turn_.reset();
  bytes_held_ = 0;
  for (std::size_t position = 0; position < rings_.size(); ++position) {
    const RingPlan& planned = plan_.rings[position];
    Ring& ring = rings_[position];
    ring.released = sample * planned.tokens_per_sample + planned.demand.skipped;
    ring.opened = planned.opening_phase ? sample * planned.tokens_per_sample : INT64_MAX;
    const Index history = planned.demand.history();
    if (history > 0 && sample > 0) {
      fail<ChipFailure>(
          "{} cannot start again from sample {}: it no longer has that sample's history",
          describe(static_cast<int>(position)), sample);
    }
    const Index whole = ring.released + history;
    ring.landed = {std::vector<Index>(planned.tokens), whole,
                   static_cast<std::size_t>(whole % planned.tokens)};
    if (!planned.in_dram) bytes_held_ += history * planned.window.part.size();
    if (planned.flagged) ring.announced = ring.landed;
  }
  for (std::size_t room = 0; room < rooms_.size(); ++room) {
    rooms_[room] = plan_.rooms[room].at_start_of(sample);
  }
  cancelled_ = false;
}

void BufferTable::cancel() { cancelled_ = changed_ = true; }

void BufferTable::enter(int phase, Index samples) {
  if (next_turn_ || !std::ranges::binary_search(plan_.phases, phase)) {
    fail<ChipFailure>("the firmware of {} entered phase {} out of turn",
                      plan_.program->chip.noc.terminal_name(plan_.node), phase);
  }
  next_turn_ = {phase, samples};
  changed_ = true;
}

/// The outboxes of the phase before may lie where this one's buffers do.
void BufferTable::enter_if_sent() {
  if (!next_turn_) return;
  for (std::size_t ring = 0; ring < rings_.size(); ++ring) {
    if (plan_.rings[ring].is_outbox && rings_[ring].released < rings_[ring].landed.whole) return;
  }
  const Turn turn = *next_turn_;
  next_turn_.reset();
  for (int ring = 0; ring < std::ssize(rings_); ++ring) {
    if (plan_.rings[ring].opening_phase != turn.phase) continue;
    const Index before = room_in(ring);
    rings_[ring].opened += turn.samples * plan_.rings[ring].tokens_per_sample;
    return_credits(ring, room_in(ring) - before);
  }
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (plan_.tasks[task].task->phase == turn.phase) tasks_[task].opened += turn.samples;
  }
}

Index BufferTable::room_in(int position) const {
  return std::min(rings_[position].released + plan_.rings[position].tokens,
                  rings_[position].opened);
}

void BufferTable::return_credits(int position, Index tokens) {
  if (tokens == 0) return;
  if (const std::optional<int> room = rings_[position].room) rooms_[*room] += tokens;
  if (!plan_.rings[position].remote_writers.empty())
    dispatches.push_back({Dispatch::Kind::credit, position, tokens});
}

void BufferTable::claim(const Step& step) {
  const TaskPlan& planned = plan_.tasks[step.task];
  Task& task = tasks_[step.task];
  if (step.index != task.next_step && !cancelled_) {
    fail<ChipFailure>("the firmware ordered step {} of {}, whose next step is {}", step.index,
                      describe_task(*plan_.program, planned.id), task.next_step);
  }
  task.claim = step;
  task.conditions.clear();
  task.met = 0;
  task.told_waiting = false;
  const Index sample = step.index / planned.steps;
  if (!plan_.phases.empty()) task.conditions.push_back({&task.opened, sample + 1, {}});
  for (int buffer = 0; buffer < std::ssize(planned.rings); ++buffer) {
    const RingPlan& input = plan_.rings[planned.rings[buffer]];
    const Index needed = input.demand.needed[step.index % planned.steps];
    if (needed == 0 || !planned.task->pacing.wait_for_inputs) continue;
    const Ring& ring = rings_[planned.rings[buffer]];
    task.conditions.push_back({input.flagged ? &ring.announced.whole : &ring.landed.whole,
                               sample * input.tokens_per_sample + needed,
                               Wait{planned.id, {planned.id, buffer}, false}});
  }
  task.input_conditions = task.conditions.size();
  add_room_conditions(step, task);
  changed_ = true;
}

void BufferTable::add_room_conditions(const Step& step, Task& task) {
  const TaskPlan& planned = plan_.tasks[step.task];
  const artifact::Pacing& pacing = planned.task->pacing;
  if (pacing.barrier) task.conditions.push_back({&task.retired, step.index, {}});
  if (planned.outbox) {
    const Index ahead = pacing.barrier ? 0 : plan_.rings[*planned.outbox].tokens - 1;
    task.conditions.push_back({&rings_[*planned.outbox].released, step.index - ahead, {}});
  }
  if (!pacing.reserve_outputs) return;
  const Index sample = step.index / planned.steps;
  const Index nest_step = planned.nest_step(step.index).first;
  for (const int position : planned.rooms) {
    const RoomPlan& room = plan_.rooms[position];
    const Range positions = planned.scatter.kept(nest_step, room.window).positions;
    if (positions.empty()) continue;
    task.conditions.push_back(
        {&rooms_[position],
         sample * room.tokens_per_sample + ceil_div(positions.end, room.window.part.size()),
         Wait{planned.id, room.buffer, true}});
  }
}

void BufferTable::answer_claims() {
  if (!std::exchange(changed_, false)) return;
  enter_if_sent();
  for (Task& task : tasks_) {
    if (!task.claim) continue;
    while (task.met < task.conditions.size() &&
           *task.conditions[task.met].level >= task.conditions[task.met].mark) {
      ++task.met;
    }
    if (cancelled_ || task.met == task.conditions.size()) {
      grants.push_back({cancelled_ ? Grant::Kind::refused : Grant::Kind::granted, *task.claim});
      task.claim.reset();
      if (!cancelled_) ++task.next_step;
    } else if (task.met >= task.input_conditions && !std::exchange(task.told_waiting, true)) {
      grants.push_back({Grant::Kind::waiting_for_room, *task.claim});
    }
  }
}

void BufferTable::apply(const Effect& effect) {
  switch (effect.kind) {
    case Effect::Kind::read:
      if (effect.range.end > rings_[effect.subject].landed.whole) {
        fail<ChipFailure>(
            "read before the write landed: a step read token {} from {} while only {} tokens had "
            "arrived",
            effect.range.end - 1, describe(effect.subject), rings_[effect.subject].landed.whole);
      }
      return;
    case Effect::Kind::release: release(effect.subject, effect.range.end); break;
    case Effect::Kind::land: land(effect.subject, effect.range); break;
    case Effect::Kind::announce: announce(effect.subject, effect.range); break;
    case Effect::Kind::credit: rooms_[effect.subject] += effect.range.size(); break;
    case Effect::Kind::retire: ++tasks_[effect.subject].retired; break;
  }
  changed_ = true;
}

void BufferTable::land(int position, Range positions) {
  const RingPlan& planned = plan_.rings[position];
  Ring& ring = rings_[position];
  const Index token_bytes = planned.window.part.size();
  if (positions.end > room_in(position) * token_bytes) {
    const Index token = (positions.end - 1) / token_bytes;
    fail<ChipFailure>(
        "overwrite of a slot still in use: token {} landed in {}, whose {} slots still held the "
        "tokens from {} on",
        token, describe(position), planned.tokens, ring.released);
  }
  ring.landed.add(positions, token_bytes);
  if (!planned.in_dram) bytes_held_ += wanted(position, positions).size();
  if (planned.is_outbox) {
    dispatches.push_back({Dispatch::Kind::results, position, positions.first / token_bytes});
  }
}

Range BufferTable::wanted(int ring, Range positions) const {
  const Index first = rings_[ring].released * plan_.rings[ring].window.part.size();
  return {std::clamp(first, positions.first, positions.end), positions.end};
}

void BufferTable::announce(int position, Range positions) {
  Ring& ring = rings_[position];
  const Index token_bytes = plan_.rings[position].window.part.size();
  ring.announced.add(positions, token_bytes);
  if (ring.announced.whole > ring.landed.whole) {
    fail<ChipFailure>(
        "a ready flag overtook its data: token {} of {} was announced before it landed",
        ring.landed.whole, describe(position));
  }
}

void BufferTable::release(int position, Index tokens) {
  const RingPlan& planned = plan_.rings[position];
  Ring& ring = rings_[position];
  const Index token_bytes = planned.window.part.size();
  if (tokens == ring.released) return;
  const Index room_before = room_in(position);
  const Index whole_bytes = (std::min(tokens, ring.landed.whole) - ring.released) * token_bytes;
  const Index other_bytes = ring.landed.give_up(tokens, token_bytes);
  if (planned.flagged) ring.announced.give_up(tokens, token_bytes);
  if (!planned.in_dram) bytes_held_ -= whole_bytes + other_bytes;
  ring.released = tokens;
  return_credits(position, room_in(position) - room_before);
}

std::vector<Wait> BufferTable::waits() const {
  std::vector<Wait> found;
  for (const Task& task : tasks_) {
    if (!task.claim) continue;
    for (const Condition& condition : task.conditions) {
      if (*condition.level < condition.mark && condition.wait) found.push_back(*condition.wait);
    }
  }
  return found;
}

void BufferTable::check_drained() const {
  for (int position = 0; position < std::ssize(rings_); ++position) {
    const Ring& ring = rings_[position];
    const RingPlan& planned = plan_.rings[position];
    if (ring.released + planned.demand.history() != ring.landed.whole ||
        (ring.released - planned.demand.skipped) % planned.tokens_per_sample != 0) {
      fail<ChipFailure>("{} is not empty at the end: {} tokens arrived and {} were released",
                        describe(position), ring.landed.whole, ring.released);
    }
  }
  for (std::size_t position = 0; position < tasks_.size(); ++position) {
    const TaskPlan& planned = plan_.tasks[position];
    const Index samples = tasks_[position].retired / planned.steps;
    for (const int index : planned.rooms) {
      const RoomPlan& room = plan_.rooms[index];
      const Index missing = room.at_start_of(samples) - rooms_[index];
      if (missing != 0) {
        fail<ChipFailure>("credit leak: {} ends {} credits short for the buffer of {}",
                          describe_task(*plan_.program, planned.id), missing,
                          describe_task(*plan_.program, room.buffer.task));
      }
    }
  }
}

std::string BufferTable::describe(int position) const {
  const RingPlan& ring = plan_.rings[position];
  return fmt::format("the {} for '{}' of {}", ring.is_outbox ? "outbox" : "buffer",
                     plan_.program->tensors[ring.tensor].name,
                     describe_task(*plan_.program, plan_.tasks[ring.task].id));
}

}  // namespace acim::soc
