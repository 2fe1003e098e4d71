#include "compiler/map/homes.hpp"

#include <algorithm>
#include <map>

#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

using artifact::Engine;
using artifact::Home;
using artifact::Program;
using config::Store;

class StreamSettler {
 public:
  StreamSettler(Dataflow& dataflow, const Homes& homes)
      : dataflow_(dataflow),
        program_(dataflow.program),
        homes_(homes),
        caches_in_dram_(wants_dram(program_.chip, program_.chip.digital.kv_cache,
                                   homes.caches_in_dram, "digital.kv_cache")) {}

  void settle() && {
    for (Stage& stage : dataflow_.stages) {
      for (const int tensor : streams_read(program_, stage.operation)) route(tensor, stage);
      if (stage.engine == Engine::systolic && belongs_in_dram(stage.output, stage))
        program_.flows[stage.output].home = Home::dram;
      stages_.push_back(std::move(stage));
    }
    for (const auto& [tensor, twin] : parked_) program_.tensors[tensor].history = 0;
    dataflow_.stages = std::move(stages_);
  }

 private:
  bool belongs_in_dram(int tensor, const Stage& user) const {
    if (program_.tensors[tensor].history > 0) return caches_in_dram_;
    return user.engine == Engine::systolic &&
           wants_dram(program_.chip, user.product.activations, homes_.activations_in_dram,
                      "digital.activations");
  }

  void route(int tensor, Stage& reader) {
    int source = tensor;
    if (program_.flows[tensor].home == Home::stream && belongs_in_dram(tensor, reader))
      source = park(tensor);
    if (program_.flows[source].home == Home::dram && reader.engine != Engine::systolic) {
      const Index history = program_.tensors[source].history;
      source = fetch(source, reader);
      for_each_read(reader.operation, [&](kernel::Operand& operand) {
        if (operand.tensor == tensor) operand.address.offset += history;
      });
    }
    redirect(reader.operation, tensor, source);
  }

  int park(int tensor) {
    if (const auto known = parked_.find(tensor); known != parked_.end()) return known->second;
    const int twin = parked_[tensor] = dataflow_.add_twin(tensor, "/dram");
    program_.flows[twin].home = Home::dram;
    program_.tensors[twin].history = program_.tensors[tensor].history;
    add_transfer(tensor, twin, "store to dram");
    return twin;
  }

  /// The reader gets the history with each sample, as one plain stream.
  int fetch(int tensor, const Stage& reader) {
    const int twin = dataflow_.add_twin(tensor, "/for/" + reader.name);
    if (const Index history = program_.tensors[tensor].history; history > 0)
      program_.tensors[twin].shape = {history + element_count(program_.tensors[tensor].shape)};
    add_transfer(tensor, twin, "load from dram");
    return twin;
  }

  void add_transfer(int from, int to, std::string_view kind) {
    const int layer = add_layer(program_, program_.tensors[to].name, kind);
    stages_.push_back(make_transfer(program_, layer, program_.chip.noc.dram_terminal(), from, to));
  }

  Dataflow& dataflow_;
  Program& program_;
  const Homes& homes_;
  bool caches_in_dram_;
  std::vector<Stage> stages_;
  std::map<int, int> parked_;  ///< the twins in DRAM of streams
};

/// Replicas would each keep the whole of a cache in SRAM, while slices keep only their own heads.
void slice_cache_readers(Dataflow& dataflow) {
  const Program& program = dataflow.program;
  const auto is_cache = [&](const kernel::Operand& input) {
    return program.tensors[input.tensor].history > 0 &&
           program.flows[input.tensor].home == Home::stream;
  };
  for (Stage& stage : dataflow.stages) {
    if (stage.engine == Engine::ace || stage.operation.kernel != kernel::Kernel::matmul) continue;
    if (std::ranges::any_of(stage.operation.inputs, is_cache)) stage.position_loops = 0;
  }
}

}  // namespace

bool wants_dram(const config::Chip& chip, Store store, bool by_default, std::string_view setting) {
  require(store != Store::dram || chip.memory.dram.attached,
          "{} is dram, but the chip has none: set dram.attached", setting);
  return store == Store::automatic ? by_default : store == Store::dram;
}

std::vector<Homes> list_homes(const Dataflow& dataflow) {
  const Program& program = dataflow.program;
  std::vector<Homes> ways{Homes{}};
  if (!program.chip.memory.dram.attached) return ways;
  const auto any_layer = [&](auto&& is_open) {
    return std::ranges::any_of(dataflow.stages, [&](const Stage& stage) {
      return stage.engine == Engine::systolic && is_open(stage);
    });
  };
  const auto add_if = [&](bool open, bool Homes::*choice) {
    if (open) ways.emplace_back(Homes(ways.back())).*choice = true;
  };
  add_if(program.chip.digital.kv_cache == Store::automatic &&
             std::ranges::any_of(program.tensors, &kernel::Declaration::history),
         &Homes::caches_in_dram);
  add_if(
      any_layer([](const Stage& stage) { return stage.product.activations == Store::automatic; }),
      &Homes::activations_in_dram);
  return ways;
}

void settle_homes(Dataflow& dataflow, const Homes& homes) {
  StreamSettler(dataflow, homes).settle();
  slice_cache_readers(dataflow);
  find_reads(dataflow);
}

}  // namespace acim::compiler
