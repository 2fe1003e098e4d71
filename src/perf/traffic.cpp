#include "acim/perf/traffic.hpp"

#include <algorithm>
#include <map>

#include "acim/artifact/geometry.hpp"
#include "acim/base/lists.hpp"
#include "acim/perf/credits.hpp"
#include "acim/perf/product_cost.hpp"

namespace acim::perf {
namespace {

void add_results(const Program& program, const config::NocConfig& noc, int position,
                 const Wiring& wiring, std::vector<Transfer>& all) {
  const Task& task = program.tasks[position];
  const Flow& flow = program.flows[task.output];
  const Index steps = step_count(task);
  for (Route& route : routes_of(program, task, wiring.fed_by(position))) {
    std::vector<int>& nodes = route.destinations;
    if (flow.home == Home::dram) {
      all.push_back({task.node, std::move(nodes), noc.routing, true, steps,
                     steps * noc.flits_for(0), 0, position, false, steps});
      continue;
    }
    const bool multicast = nodes.size() > 1;
    const StepBytes bytes(program, task, wiring.scatter(position), route.window);
    const Index most = noc.most_payload_bytes(multicast);
    all.push_back(
        {.source = task.node,
         .destinations = std::move(nodes),
         .routing = flow.routing.value_or(noc.routing),
         .packets = bytes.sum([&](Index size) { return ceil_div(size, most); }),
         .flits = bytes.sum([&](Index size) { return message_flits(noc, size, multicast); }),
         .payload_bytes = bytes.total(),
         .task = position,
         .messages = bytes.sum([](Index) { return 1; })});
  }
}

/// A load is a request and its data, and a store its data and an acknowledgement.
void add_bursts(const Program& program, const config::Chip& chip, int position,
                std::vector<Transfer>& all) {
  const Task& task = program.tasks[position];
  const config::NocConfig& noc = chip.noc;
  const ProductCost cost = cost_of(Product(program, task), task.blocking.value(), chip);
  const Index steps = step_count(task);
  const auto add = [&](const Bursts& bursts, int from, int to) {
    const Index packets = steps * bursts.count;
    if (packets == 0) return;
    all.push_back({from,
                   {to},
                   noc.routing,
                   false,
                   packets,
                   steps * bursts.flits,
                   steps * bursts.bytes,
                   position,
                   true});
    all.push_back(
        {to, {from}, noc.routing, true, packets, packets * noc.flits_for(0), 0, position, true});
  };
  add(cost.loads, noc.dram_terminal(), task.node);
  add(cost.stores, task.node, noc.dram_terminal());
}

/// A credit goes back after each step that gives up tokens.
Index count_credits(const Program& program, const Task& reader, const Buffer& buffer) {
  Demand held = demand(program, reader, buffer);
  held.done_with.back() += held.skipped;
  Index credits = 0;
  for (Index before = held.skipped; const Index done : held.done_with) {
    credits += done > before ? 1 : 0;
    before = done;
  }
  return credits;
}

}  // namespace

std::vector<Route> routes_of(const Program& program, const Task& task,
                             std::span<const BufferRef> fed) {
  const bool multicast = program.flows[task.output].multicast;
  std::vector<Route> routes;
  for (const BufferRef buffer : fed) {
    const Task& reader = program.tasks[buffer.task];
    if (reader.node == task.node) continue;
    const Window window = window_of(program, reader.buffers[buffer.buffer]);
    auto route = std::ranges::find_if(routes, [&](const Route& known) {
      return known.window == window && (multicast || known.destinations[0] == reader.node);
    });
    if (route == routes.end()) route = routes.insert(route, {window, {}, {}});
    add_once(route->destinations, reader.node);
    route->buffers.push_back(buffer);
  }
  return routes;
}

Index message_flits(const config::NocConfig& noc, Index bytes, bool multicast) {
  const Index most = noc.most_payload_bytes(multicast);
  return bytes / most * noc.flits_for(most) + (bytes % most > 0 ? noc.flits_for(bytes % most) : 0);
}

StepBytes::StepBytes(const Program& program, const Task& task, const Scatter& scatter,
                     const Window& window)
    : steps_(step_count(task)), pattern_(1) {
  if (program.flows[task.output].home == Home::dram) return;
  const Index size = size_of(program.tensors[task.output].type);
  const Index period = window.keeps_all() ? 1 : scatter.period(task.turns(), window);
  pattern_.resize(scatter.is_cut_off() ? steps_ : std::min(steps_, period));
  for (Index step = 0; step < std::ssize(pattern_); ++step)
    pattern_[step] = scatter.kept(nest_step(task, step), window).size * size;
}

std::vector<CreditReturn> credit_returns(const Program& program, const Wiring& wiring) {
  std::map<std::pair<int, int>, std::vector<int>> suppliers;  // by task and buffer
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    const int node = program.tasks[position].node;
    for (const BufferRef buffer : wiring.fed_by(position)) {
      if (program.tasks[buffer.task].node != node)
        add_once(suppliers[{buffer.task, buffer.buffer}], node);
    }
  }
  std::vector<CreditReturn> all;
  for (auto& [buffer, nodes] : suppliers) {
    const Task& reader = program.tasks[buffer.first];
    all.push_back({buffer.first, std::move(nodes),
                   count_credits(program, reader, reader.buffers[buffer.second])});
  }
  return all;
}

std::vector<Transfer> transfers(const Program& program, const config::Chip& chip,
                                const Wiring& wiring, std::span<const CreditReturn> credits) {
  std::vector<Transfer> all;
  for (int position = 0; position < std::ssize(program.tasks); ++position) {
    add_results(program, chip.noc, position, wiring, all);
    if (program.tasks[position].blocking) add_bursts(program, chip, position, all);
  }
  for (const CreditReturn& credit : credits) {
    all.push_back({program.tasks[credit.task].node, credit.nodes, chip.noc.routing, true,
                   credit.packets, credit.packets * chip.noc.flits_for(0), 0, credit.task});
  }
  return all;
}

std::vector<Transfer> transfers(const Program& program, const config::Chip& chip) {
  const Wiring wiring(program);
  return transfers(program, chip, wiring, credit_returns(program, wiring));
}

}  // namespace acim::perf
