#include "acim/artifact/deadlock.hpp"

#include <algorithm>
#include <deque>

namespace acim::artifact {
namespace {

constexpr std::size_t kMostWaitsListed = 8;

struct Edge {
  const Wait* wait = nullptr;
  int awaited = 0;
};

using Edges = std::vector<std::vector<Edge>>;

Edges who_waits_for_whom(const Program& program, std::span<const Wait> waits) {
  const Wiring wiring(program);
  Edges edges(program.tasks.size());
  for (const Wait& wait : waits) {
    if (wait.for_room) {
      edges[wait.task].push_back({&wait, wait.buffer.task});
      continue;
    }
    for (const int writer :
         wiring.writers(program.tasks[wait.task].buffers[wait.buffer.buffer].tensor)) {
      edges[wait.task].push_back({&wait, writer});
    }
  }
  return edges;
}

/// The shortest chain of waits that leads from `start` back to it, or nothing.
std::vector<Edge> cycle_through(const Edges& edges, int start) {
  std::vector<const Edge*> reached_by(edges.size());
  for (std::deque<int> open{start}; !open.empty() && reached_by[start] == nullptr;
       open.pop_front()) {
    for (const Edge& edge : edges[open.front()]) {
      if (reached_by[edge.awaited] != nullptr) continue;
      reached_by[edge.awaited] = &edge;
      open.push_back(edge.awaited);
    }
  }
  std::vector<Edge> cycle;
  for (const Edge* edge = reached_by[start]; edge != nullptr; edge = reached_by[edge->wait->task]) {
    cycle.insert(cycle.begin(), *edge);
    if (edge->wait->task == start) break;
  }
  return cycle;
}

std::string describe(const Program& program, const Edge& edge) {
  const Wait& wait = *edge.wait;
  const Buffer& buffer = program.tasks[wait.buffer.task].buffers[wait.buffer.buffer];
  const std::string& tensor = program.tensors[buffer.tensor].name;
  const std::string waiting = describe_task(program, wait.task);
  const std::string awaited = describe_task(program, edge.awaited);
  if (!wait.for_room) return fmt::format("\n  {} waits for '{}' from {}", waiting, tensor, awaited);
  return fmt::format("\n  {} waits for room in the {}-token buffer for '{}' of {}", waiting,
                     buffer.tokens, tensor, awaited);
}

}  // namespace

std::string describe_task(const Program& program, int task) {
  const Task& described = program.tasks[task];
  return fmt::format("task '{}' on {}", described.name,
                     program.chip.noc.terminal_name(described.node));
}

std::string describe_deadlock(const Program& program, std::span<const Wait> waits) {
  const Edges edges = who_waits_for_whom(program, waits);
  std::vector<Edge> listed;
  for (int task = 0; task < std::ssize(edges) && listed.empty(); ++task) {
    listed = cycle_through(edges, task);
  }
  std::string text =
      listed.empty() ? "deadlock: nothing can move" : "deadlock: these tasks wait for each other";
  if (listed.empty()) {
    for (const std::vector<Edge>& own : edges) {
      if (!own.empty() && listed.size() < kMostWaitsListed) listed.push_back(own.front());
    }
  }
  for (const Edge& edge : listed) text += describe(program, edge);
  return text;
}

}  // namespace acim::artifact
