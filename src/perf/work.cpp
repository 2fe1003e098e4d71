#include "acim/perf/work.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace acim::perf {
namespace {

/// The mean words that a run of `bytes` touches, when such runs lie end to end.
double mean_words(const config::SramConfig& sram, Index bytes) {
  if (bytes == 0) return 0;
  return real(bytes + sram.word_bytes - std::gcd(bytes, Index{sram.word_bytes})) / sram.word_bytes;
}

/// The same for a message, each of whose packets is a run of its own.
double packet_words(const config::Chip& chip, Index bytes, bool multicast) {
  const Index most = chip.noc.most_payload_bytes(multicast);
  Index split_words = 0;
  for (Index cut = most; cut < bytes; cut += most)
    split_words += cut % chip.sram.word_bytes == 0 ? 0 : 1;
  return mean_words(chip.sram, bytes) + real(split_words);
}

/// Counts the words of every access to the SRAMs, and finds the banks that they fall in.
class AccessCounter {
 public:
  explicit AccessCounter(Work& work)
      : work_(work), program_(work.program), sram_(work.chip.sram), parts_(work.words.size()) {
    for (const artifact::Resident& resident : program_.residents) {
      const Index bytes = std::ssize(program_.tensors[resident.tensor].constant->bytes());
      residents_[{resident.node, resident.tensor}] = {resident.address, resident.address + bytes};
    }
  }

  void count() && {
    for (int task = 0; task < std::ssize(work_.tasks); ++task) {
      count_reads(task);
      count_writes(task);
      for (std::size_t route = 0; route < work_.tasks[task].messages.size(); ++route)
        count_message(task, work_.outline.tasks[task].routes[route],
                      work_.tasks[task].messages[route]);
    }
    for (int node = 0; node < std::ssize(parts_); ++node) charge_banks(node);
  }

 private:
  /// The words of an access that lie somewhere among `addresses`.
  struct Part {
    Access* access = nullptr;
    Range addresses;
    double words = 0;
    double steps = 0;
  };

  void add(Index times, int node, double NodeWords::*total, Access& access, Range addresses,
           double words) {
    const double steps = real(times);
    access.words += words;
    work_.words[node].*total += steps * words;
    if (words > 0) parts_[node].push_back({&access, addresses, words, steps});
  }

  Range place_of(const Buffer& buffer) const {
    return {buffer.address, buffer.address + artifact::buffer_bytes(program_, buffer)};
  }
  Range place_of(const Task& task, int tensor) const {
    const auto buffer = std::ranges::find(task.buffers, tensor, &Buffer::tensor);
    if (buffer != task.buffers.end()) return place_of(*buffer);
    const auto resident = residents_.find({task.node, tensor});
    return resident != residents_.end() ? resident->second : Range{};  // not yet allocated
  }
  Range outbox_of(const Task& task) const {
    const Index address = task.outbox.value().address;
    return {address, address + artifact::outbox_bytes(program_, task)};
  }

  /// Where a product's operands lie, but for those in DRAM.
  std::vector<Range> operand_places(const Task& task, const Blocking& blocking) const {
    std::vector<Range> places;
    for (const Buffer& buffer : task.buffers) {
      if (program_.flows[buffer.tensor].home == Home::stream) places.push_back(place_of(buffer));
    }
    if (const std::optional<Index> image = blocking.sram_address)
      places.push_back({*image, *image + Product(program_, task).image_bytes(blocking.format)});
    return places;
  }

  void count_reads(int position) {
    const Task& task = program_.tasks[position];
    TaskWork& work = work_.tasks[position];
    const auto add_read = [&](Access& access, Range addresses, double words) {
      add(work.cost.steps, task.node, &NodeWords::read, access, addresses, words);
    };
    if (task.operation.kernel == kernel::Kernel::gather) {
      add_read(work.read, place_of(task, task.operation.inputs[0].tensor),
               real(work.cost.step.simd_reads));
    }
    if (task.blocking) {
      const std::vector<Range> places = operand_places(task, *task.blocking);
      for (const Range place : places)
        add_read(work.fetch, place,
                 real(work.cost.step.product->sram_words) / real(std::ssize(places)));
    }
    for (const SampledReads& reads : work_.outline.tasks[position].reads) {
      add_read(reads.by_sequencer || work.memory ? work.fetch : work.read,
               place_of(task, reads.tensor),
               real(words_in(reads.bytes, sram_)) / real(reads.steps));
    }
  }

  void count_writes(int position) {
    const Task& task = program_.tasks[position];
    TaskWork& work = work_.tasks[position];
    const auto add_write = [&](Range addresses, double words) {
      add(work.cost.steps, task.node, &NodeWords::written, work.write, addresses, words);
    };
    if (program_.flows[task.output].home == Home::dram) return;
    for (const BufferRef fed : work_.outline.wiring.fed_by(position)) {
      const Task& reader = program_.tasks[fed.task];
      const Buffer& buffer = reader.buffers[fed.buffer];
      if (reader.node != task.node) continue;
      const StepBytes bytes(program_, task, work_.outline.wiring.scatter(position),
                            artifact::window_of(program_, buffer));
      const Index writes = bytes.sum([](Index) { return 1; });
      add_write(place_of(buffer),
                mean_words(sram_, bytes.total() / writes) * real(writes) / real(work.cost.steps));
    }
    if (!work.messages.empty()) add_write(outbox_of(task), mean_words(sram_, step_bytes(task)));
  }

  Index step_bytes(const Task& task) const {
    return artifact::results_per_step(task) * size_of(program_.tensors[task.output].type);
  }

  void count_message(int position, const Route& route, Message& message) {
    const Task& task = program_.tasks[position];
    const Transfer& transfer = work_.transfers[message.transfer];
    const Index bytes = transfer.payload_bytes / transfer.messages;
    const bool multicast = route.destinations.size() > 1;
    // A window takes a run of its own from each token of a step.
    const Window& window = route.window;
    const Index token_bytes = window.part.size() * size_of(program_.tensors[task.output].type);
    const bool gathers = bytes > 0 && bytes < step_bytes(task) && window.part.size() < window.token;
    const Index runs = gathers ? ceil_div(bytes, token_bytes) : 1;
    add(transfer.messages, task.node, &NodeWords::read, message.read, outbox_of(task),
        real(runs) * packet_words(work_.chip, ceil_div(bytes, runs), multicast));
    message.landings.resize(route.destinations.size());
    const double words = packet_words(work_.chip, bytes, multicast);
    for (const BufferRef buffer : route.buffers) {
      const Task& reader = program_.tasks[buffer.task];
      const auto destination = std::ranges::find(route.destinations, reader.node);
      add(transfer.messages, reader.node, &NodeWords::written,
          message.landings[destination - route.destinations.begin()],
          place_of(reader.buffers[buffer.buffer]), words);
    }
  }

  /// Interleaved words spread evenly. Banks that are blocks of addresses do not, and the one that
  /// is used most stands for them all.
  void charge_banks(int node) {
    const std::vector<Part>& parts = parts_[node];
    if (sram_.interleave != config::SramConfig::Interleave::block) {
      for (const Part& part : parts)
        part.access->bank_cycles += part.words / (sram_.banks * sram_.ports);
      return;
    }
    const Index bank_bytes =
        round_up(ceil_div(artifact::sram_bytes(work_.chip, node), sram_.banks), sram_.word_bytes);
    const auto words_in = [&](const Part& part, Index bank) {
      const Range met = overlap(part.addresses, {bank * bank_bytes, (bank + 1) * bank_bytes});
      return met.empty() ? 0 : part.words * real(met.size()) / real(part.addresses.size());
    };
    std::vector<double> words(sram_.banks);
    for (const Part& part : parts) {
      for (Index bank = part.addresses.first / bank_bytes; bank * bank_bytes < part.addresses.end;
           ++bank) {
        words[bank] += part.steps * words_in(part, bank);
      }
    }
    const Index busiest = std::ranges::max_element(words) - words.begin();
    for (const Part& part : parts)
      part.access->bank_cycles += words_in(part, busiest) / sram_.ports;
  }

  Work& work_;
  const Program& program_;
  const config::SramConfig& sram_;
  std::map<std::pair<int, int>, Range> residents_;  ///< by node and tensor
  std::vector<std::vector<Part>> parts_;            ///< by node
};

/// Gives a transfer of bursts the numbers of its task's corrected cost.
void recount(Transfer& leg, const TaskCost& cost, const config::NocConfig& noc) {
  const ProductCost& product = cost.step.product.value();
  const Bursts& bursts = is_of_loads(leg, noc) ? product.loads : product.stores;
  leg.packets = cost.steps * bursts.count;
  leg.flits = leg.credits ? leg.packets * noc.flits_for(0) : cost.steps * bursts.flits;
  leg.payload_bytes = leg.credits ? 0 : cost.steps * bursts.bytes;
}

}  // namespace

Index words_in(std::span<const Range> addresses, const config::SramConfig& sram) {
  Index words = 0;
  for (const Range run : addresses)
    words += ceil_div(run.end, sram.word_bytes) - run.first / sram.word_bytes;
  return words;
}

Work::Work(const Outline& outlined, const config::Chip& target)
    : Work(outlined, target, cost_tasks(outlined.program, target),
           perf::transfers(outlined.program, target, outlined.wiring, outlined.credits)) {}

Work::Work(const Outline& outlined, const config::Chip& target, std::span<const TaskCost> costs,
           std::vector<Transfer> traffic)
    : outline(outlined),
      program(outline.program),
      chip(target),
      transfers(std::move(traffic)),
      tasks(program.tasks.size()),
      words(chip.noc.terminals()) {
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    tasks[task].cost = costs[task];
    if (auto& product = tasks[task].cost.step.product)
      tasks[task].crowding = correct_cost(*product, outline.tasks[task].blocks, chip);
    if (program.tasks[task].engine == Engine::dma)
      tasks[task].memory.emplace(program, chip, program.tasks[task]);
  }
  // A task's transfers begin with those of its routes, in their order.
  for (int position = 0; position < std::ssize(transfers); ++position) {
    Transfer& transfer = transfers[position];
    links.push_back(
        route_links(chip.noc, transfer.source, transfer.destinations, transfer.routing));
    TaskWork& task = tasks[transfer.task];
    if (transfer.bursts) recount(transfer, task.cost, chip.noc);
    if (task.messages.size() < outline.tasks[transfer.task].routes.size()) {
      task.messages.push_back({position, {}, {}});
    } else {
      (transfer.bursts ? task.bursts : task.credits).push_back(position);
    }
  }
  AccessCounter(*this).count();
}

}  // namespace acim::perf
