// A small SystemC platform with the chip plugged in; docs/embedding.md walks through it.
//
//   platform ARTIFACT.json INPUTS.npy
//
// It runs every sample in the file, and checks the outputs against the functional engine's.
#include <iostream>

#include "acim/artifact/file.hpp"
#include "acim/base/npy.hpp"
#include "acim/functional/engine.hpp"
#include "acim/soc/chip.hpp"
#include "bus.hpp"
#include "cpu.hpp"

namespace platform {
namespace {

using Outputs = std::vector<std::vector<acim::Tensor>>;  // by sample

struct Platform : sc_core::sc_module {
  acim::soc::DmaDriver layout;
  Cpu cpu;
  Bus bus{"bus"};
  Ram ram;
  acim::soc::Chip chip;
  sc_core::sc_signal<bool> interrupt{"interrupt"};

  Platform(const sc_core::sc_module_name& name, acim::soc::Context& context,
           const acim::artifact::Job& job)
      : sc_module(name),
        layout(job.program, job.chip.memory, kRamBase),
        cpu("cpu", job, layout),
        ram("ram", layout.region().size()),
        chip("chip", context, job, layout) {
    cpu.socket.bind(bus.from_cpu);
    chip.memory.bind(bus.from_chip);
    bus.to_chip.bind(chip.registers);
    bus.to_ram.bind(ram.socket);
    chip.interrupt.bind(interrupt);
    cpu.interrupt.bind(interrupt);
  }
};

/// A job that takes its samples from `file`, one after another, and appends to `outputs`.
acim::artifact::Job make_job(const acim::artifact::Program& program, const char* file,
                             Outputs& outputs) {
  acim::require(program.inputs.size() == 1, "this example runs artifacts with one input");
  const acim::kernel::Declaration& input = program.tensors[program.inputs[0]];
  const acim::Tensor all = acim::read_npy(file).converted_to(input.type);
  const acim::Index elements = acim::element_count(input.shape);
  acim::require(all.size() > 0 && all.size() % elements == 0,
                "{} must hold whole samples of shape {}", file, acim::to_string(input.shape));

  const auto load = [all, &input](acim::Index sample) {
    acim::Tensor one(input.type, input.shape);
    const std::size_t bytes = one.bytes().size();
    std::ranges::copy(all.bytes().subspan(sample * bytes, bytes), one.bytes().begin());
    return std::vector{one};
  };
  const auto store = [&outputs](acim::Index /*sample*/, std::vector<acim::Tensor> tensors) {
    outputs.push_back(std::move(tensors));
  };
  return {program, program.chip, {.seed = 1}, all.size() / elements, load, store, {}};
}

bool run(const char* artifact, const char* inputs) {
  const acim::artifact::Program program = acim::artifact::load(artifact);
  Outputs outputs;
  const acim::artifact::Job job = make_job(program, inputs, outputs);

  acim::soc::Context context(job.chip.clock_hz);
  Platform platform("platform", context, job);
  context.run();  // sc_start, which then throws what a checker found
  const acim::result::Measurement measurement = platform.chip.measure();

  Outputs expected;
  acim::functional::run(make_job(program, inputs, expected));
  const bool same = outputs == expected;
  std::cout << "samples: " << outputs.size() << "\nlatency: " << measurement.finished.front()
            << " cycles\noutputs: " << (same ? "equal to" : "DIFFERENT from")
            << " the functional engine's\n";
  return same;
}

}  // namespace
}  // namespace platform

int sc_main(int argc, char** argv) {
  try {
    acim::require(argc == 3, "usage: platform ARTIFACT.json INPUTS.npy");
    return platform::run(argv[1], argv[2]) ? 0 : 1;
  } catch (const acim::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  } catch (const acim::ChipFailure& error) {
    std::cerr << error.what() << '\n';
    return 3;
  }
}
