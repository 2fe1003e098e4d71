#include <gmock/gmock.h>

#include <random>

#include "acim/soc/memory/dram.hpp"
#include "acim/soc/memory/host.hpp"
#include "soc/memory/dma_bench.hpp"
#include "soc/memory/foreign_memories.hpp"
#include "soc/memory/memory_bench.hpp"

namespace acim::soc {
namespace {

using artifact::Home;
using artifact::Program;
using test::CopyProgram;
using test::counted;
using test::DmaBench;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Index kSamples = 5;

/// `steps` steps of `bytes`, from the host and back.
Program round_trip(Index steps, Index bytes, Index tokens) {
  Program program = CopyProgram(DType::u8, steps * bytes, {steps, bytes}, 1, {0, {bytes, 1}})
                        .then(Home::host, tokens)
                        .program;
  program.chip = test::chip_with_flat_dram();
  return program;
}

/// Up to six loops with any strides, perhaps shared among tasks and through a ring in DRAM.
Program random_program(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  Shape loops(between(1, 6));
  kernel::Affine view{between(0, 9), Shape(loops.size())};
  Index last = view.offset;
  for (Index d = std::ssize(loops) - 1, dense = 1; d >= 0; dense *= loops[d--]) {
    loops[d] = between(1, loops.size() <= 2 ? 40 : 4);
    view.strides[d] = between(0, 1) == 0 ? dense : between(-20, 60);
    view.offset += std::max<Index>(0, -view.strides[d]) * (loops[d] - 1);
    last += std::abs(view.strides[d]) * (loops[d] - 1);
  }
  const int step_loops = between(0, static_cast<int>(loops.size()));
  CopyProgram copy(between(0, 1) == 0 ? DType::u8 : DType::f32, last + 1, loops, step_loops, view);
  if (between(0, 1) == 0) copy.then(Home::dram, between(1, 3)).then(Home::stream, between(1, 9));
  copy.then(Home::host, between(1, 3));
  if (step_loops > 0) copy.split_load(between(1, static_cast<int>(std::min<Index>(loops[0], 3))));

  config::MemoryConfig& memory = copy.program.chip.memory;
  memory.host.ring_samples = between(1, 4);
  memory.host.granule_bytes = 1 << between(0, 6);
  memory.dma = {64 * between(1, 5), between(1, 12), between(0, 3), between(0, 10)};
  memory.iommu = {static_cast<config::IommuConfig::Mode>(between(0, 2)), between(1, 3), 4096, 50e-9,
                  500e-9};
  return copy.program;
}

/// The first task's loop nest, one element at a time.
Bytes expected_output(const Program& program, const Bytes& input) {
  const kernel::Operation& copy = program.tasks[0].operation;
  const Index size = size_of(program.tensors[0].type);
  Bytes output;
  for (Index position = 0; position < element_count(copy.loops); ++position) {
    Index element = copy.inputs[0].address.offset;
    for (Index d = std::ssize(copy.loops) - 1, rest = position; d >= 0; rest /= copy.loops[d--]) {
      element += rest % copy.loops[d] * copy.inputs[0].address.strides[d];
    }
    output.insert(output.end(), input.begin() + element * size,
                  input.begin() + (element + 1) * size);
  }
  return output;
}

template <class Memory>
result::Readings expect_exact(DmaBench& bench, Memory& memory) {
  bench.drive(memory);
  result::Readings counters = bench.run();
  EXPECT_EQ(bench.outputs.size(), kSamples);
  for (Index sample = 0; sample < std::ssize(bench.outputs); ++sample) {
    EXPECT_TRUE(bench.outputs[sample] == expected_output(bench.program, bench.input(sample)))
        << "sample " << sample;
  }
  return counters;
}

/// The bench on our DRAM, in a kernel of its own.
struct OnDram {
  bool fresh = (test::fresh_kernel(), true);
  Context context;
  Dram memory;
  DmaBench bench;

  explicit OnDram(const Program& program, Index samples = kSamples)
      : memory("memory", context, program.chip.memory.dram),
        bench("bench", context, program, samples) {
    bench.dma.memory.bind(memory.socket);
    bench.drive(memory);
  }
};

TEST(TensorDma, RandomLatenciesAndOrdersNeverChangeAByte) {
  for (unsigned seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    test::fresh_kernel();
    const Program program = random_program(seed);
    Context context;
    context.stress_cycles = static_cast<int>(seed % 3) * 10;
    context.seed = seed;
    test::ErraticMemory memory("memory", seed);
    DmaBench bench("bench", context, program, kSamples);
    bench.dma.memory.bind(memory.socket);
    const result::Readings counters = expect_exact(bench, memory);
    EXPECT_LE(counted(counters, "dma.tag_high_water"), program.chip.memory.dma.tags);
    EXPECT_EQ(counted(counters, "dma.unchecked_descriptors"), 0);
  }
}

TEST(TensorDma, ResumesAfterACancelAtAnyMoment) {
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Program program = random_program(seed);
    program.chip.memory.dram.latency_s = 20e-9;
    OnDram plain(program);
    plain.bench.run();
    const Cycle end = plain.bench.commander.finished.back();
    OnDram cancelled(program);
    cancelled.bench.commander.cancel_at = 1 + static_cast<Cycle>(scramble(seed) % end);
    expect_exact(cancelled.bench, cancelled.memory);
  }
}

TEST(TensorDma, WorksAgainstATargetWithOnlyBlockingTransport) {
  test::fresh_kernel();
  const Program program = round_trip(10, 100, 4);
  Context context;
  test::BlockingMemory memory("memory");
  DmaBench bench("bench", context, program, kSamples);
  bench.dma.memory.bind(memory.socket);
  EXPECT_EQ(counted(expect_exact(bench, memory), "dma.unchecked_descriptors"), 2 * kSamples);
}

std::vector<std::pair<std::string, Index>> counters_over_link(const Program& program, bool values,
                                                              bool memory_first) {
  test::fresh_kernel();
  Context context;
  std::optional<DmaBench> bench;
  if (!memory_first) bench.emplace("bench", context, program, kSamples, values);
  HostMemory memory("memory", context, program.chip.memory.host);
  HostLink link("link", context, program.chip.memory.host);
  if (memory_first) bench.emplace("bench", context, program, kSamples, values);
  bench->dma.memory.bind(link.socket);
  link.to_host.bind(memory.socket);
  bench->drive(memory);
  std::vector<std::pair<std::string, Index>> counters;
  for (const result::Reading& reading : values ? expect_exact(*bench, memory) : bench->run()) {
    counters.emplace_back(reading.path(), reading.value);
  }
  return counters;
}

TEST(TensorDma, NeitherValuesNorTheOrderOfProcessesMoveACounter) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Program program = random_program(seed);
    EXPECT_EQ(counters_over_link(program, true, true), counters_over_link(program, false, false));
  }
}

TEST(TensorDma, ASampleTakesFourRoundTripsInSequence) {
  // The load's descriptor and data, then the store's data and status. The store's descriptor and
  // the load's status overlap those.
  const auto latency = [](double round_trip_s) {
    Program program = round_trip(1, 64, 1);
    program.chip.memory.dram.latency_s = round_trip_s;
    OnDram run(program, 1);
    run.bench.run();
    return run.bench.commander.finished.at(0);
  };
  EXPECT_EQ(latency(400e-9) - latency(300e-9), 4 * 100);
  EXPECT_NEAR(latency(300e-9), 4 * 300, 30);
}

TEST(TensorDma, PrefetchHidesTheDescriptorsRoundTrip) {
  const auto interval = [](int prefetch) {
    Program program = round_trip(1, 64, 64);
    program.chip.memory.dma.prefetch_descriptors = prefetch;
    OnDram run(program, 50);
    run.bench.run();
    return static_cast<double>(run.bench.commander.finished[45] -
                               run.bench.commander.finished[15]) /
           30;
  };
  EXPECT_NEAR(interval(0), 300, 6);
  EXPECT_NEAR(interval(2), 100, 6);
}

TEST(TensorDma, NeverReadsWithoutRoomToLand) {
  Program program = round_trip(40, 64, 3);
  program.tasks[1].pacing.delay_cycles = 50000;
  OnDram run(program);
  run.context.run(40000);
  const result::Readings blocked = run.context.read_counters(40000);
  EXPECT_EQ(counted(blocked, "dma.useful_bytes"), 3 * 64);
  EXPECT_GT(counted(blocked, "dma.output_blocked_cycles"), 39000);
  expect_exact(run.bench, run.memory);
}

TEST(TensorDma, GathersSmallStepsIntoBursts) {
  Program program = round_trip(1024, 3, 1024);
  program.chip.memory.dma.gather_cycles = 8;
  program.tasks[1].pacing.delay_cycles = 50000;
  OnDram run(program, 1);
  EXPECT_EQ(counted(run.bench.run(), "dma.bursts"), 2 * 3072 / 256);
}

Descriptor descriptor_at(const Memory& memory, Address address) {
  Descriptor descriptor;
  memory.read(address, std::as_writable_bytes(std::span(&descriptor, 1)));
  return descriptor;
}

void put(Memory& memory, Address address, const Descriptor& descriptor) {
  memory.write(address, std::as_bytes(std::span(&descriptor, 1)));
}

TEST(TensorDma, AStatusIsNeverSeenBeforeItsData) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    test::fresh_kernel();
    const Program program = round_trip(8, 256, 8);
    Context context;
    test::ErraticMemory memory("memory", seed);
    DmaBench bench("bench", context, program, 1);
    bench.dma.memory.bind(memory.socket);
    bench.drive(memory);
    Bytes seen;
    bench.commander.meddle = [&](Cycle now) {
      Descriptor store;
      memory.read(bench.driver.chain(1).head, std::as_writable_bytes(std::span(&store, 1)));
      if (store.status != Descriptor::Status::done) return bench.commander.wake_at(now + 1);
      if (!seen.empty()) return;
      seen.resize(store.bytes());
      memory.read(store.base, seen);
    };
    bench.run();
    EXPECT_TRUE(seen == bench.input(0)) << "seed " << seed;
  }
}

/// Runs a round trip in which `change` is made to the load's first descriptor in cycle `when`.
void run_with_change(Cycle when, const std::function<void(Descriptor&)>& change) {
  const Program program = round_trip(4, 64, 4);
  OnDram run(program, 1);
  const Address head = run.bench.driver.chain(0).head;
  run.bench.commander.meddle = [&](Cycle now) {
    if (now < when) run.bench.commander.wake_at(when);
    if (now != when) return;
    Descriptor descriptor = descriptor_at(run.memory, head);
    change(descriptor);
    put(run.memory, head, descriptor);
  };
  run.bench.run();
}

TEST(TensorDma, CatchesADriverThatBreaksTheProtocol) {
  const auto fails = [](Cycle when, void (*change)(Descriptor&), const char* message) {
    EXPECT_THAT([&] { run_with_change(when, change); },
                ThrowsMessage<ChipFailure>(HasSubstr(message)));
  };
  fails(
      400, [](Descriptor& d) { d.base += 64; }, "descriptor rewritten under the engine");
  fails(
      1, [](Descriptor& d) { d.status = Descriptor::Status::idle; }, "not owned");
  fails(
      1, [](Descriptor& d) { d.counts[0] /= 2; }, "cover only part of sample 0");
  fails(
      1, [](Descriptor& d) { d.element_bytes = 0; }, "malformed");
  fails(
      1, [](Descriptor& d) { d.base = -100; }, "bus error");
  fails(
      1, [](Descriptor& d) { d.base = Address{1} << 40; }, "bus error");
  EXPECT_NO_THROW(run_with_change(1000, [](Descriptor& d) { d.base += 64; }));  // handed back
}

TEST(TensorDma, FollowsANextPointerOutOfTheTable) {
  const Program program = round_trip(4, 64, 4);
  OnDram run(program, 3);
  const Chain& chain = run.bench.driver.chain(0);
  constexpr Address kElsewhere = 4096;
  run.bench.commander.meddle = [&](Cycle now) {
    if (now != 1) return now == 0 ? run.bench.commander.wake_at(1) : void();
    Descriptor first = descriptor_at(run.memory, chain.start_of(0));
    Descriptor second = descriptor_at(run.memory, first.next);
    second.base = first.base;
    first.next = kElsewhere;
    put(run.memory, chain.start_of(0), first);
    put(run.memory, kElsewhere, second);
  };
  run.bench.run();
  EXPECT_TRUE(run.bench.outputs ==
              (std::vector{run.bench.input(0), run.bench.input(0), run.bench.input(2)}));
  EXPECT_EQ(descriptor_at(run.memory, kElsewhere).status, Descriptor::Status::done);
}

TEST(DmaDriver, ReusesItsSlotsAndRefusesWhatDoesNotFit) {
  Program program = round_trip(10, 500, 4);
  program.chip.memory.host.ring_samples = 4;
  const DmaDriver driver(program, program.chip.memory, 8192);
  EXPECT_EQ(driver.address_of(0, 1) - driver.address_of(0, 0), 8192);
  EXPECT_EQ(driver.address_of(2, 7), driver.address_of(2, 3));
  EXPECT_EQ(driver.region(), (Range{8192, 8192 + 2 * (4096 + 4 * 8192)}));
  EXPECT_THAT([&] { DmaDriver(program, program.chip.memory, 100); },
              ThrowsMessage<InputError>(HasSubstr("4 KiB")));

  Program spilling = CopyProgram(DType::u8, 4096, {4, 1024}, 1, {0, {1024, 1}})
                         .then(Home::dram, 1)
                         .then(Home::stream, 4)
                         .program;
  spilling.chip.memory.dram.bytes = 4096;
  EXPECT_THAT([&] { DmaDriver(spilling, spilling.chip.memory, 0); },
              ThrowsMessage<InputError>(HasSubstr("dram.bytes")));
}

}  // namespace
}  // namespace acim::soc
