#include "acim/riscv/bare_metal.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "acim/base/error.hpp"

namespace acim::riscv {
namespace {

constexpr Index kSpareBytes = Index{256} << 20;
constexpr Index kPageBytes = 4096;

/// Gets the stores to `tohost`, and every access outside memory.
class ToHost final : public Bus {
 public:
  explicit ToHost(Memory memory) : memory_(memory) {}

  bool written() const { return written_; }

  Reply access(bool write, std::uint32_t address, int bytes, std::uint32_t& value) override {
    std::uint8_t* place = memory_.find(address, bytes);
    if (!write || place == nullptr) return {Reply::Kind::fault};
    std::memcpy(place, &value, bytes);
    written_ = true;
    return {};
  }

 private:
  Memory memory_;
  bool written_ = false;
};

void run_until_written(Core& core, const ToHost& tohost, Index most_instructions) {
  while (!tohost.written()) {
    core.run_ahead(INT64_MAX, most_instructions);
    if (core.instructions() >= most_instructions) {
      fail<ChipFailure>("tohost is still unwritten after {} instructions, at pc {:#010x}",
                        most_instructions, core.pc());
    }
    const Outcome outcome = core.step();
    if (outcome == Outcome::locked_up) {
      fail<ChipFailure>("a trap has no working handler: {}", to_string(core.last_trap().value()));
    }
    if (outcome == Outcome::sleeping) {
      fail<ChipFailure>("nothing can end the wfi at pc {:#010x}", core.pc() - 4);
    }
  }
}

}  // namespace

BareMetalRun run_bare_metal(const Executable& program, Timing timing, Index most_instructions) {
  const auto symbol = program.symbols.find("tohost");
  require(symbol != program.symbols.end(), "no symbol `tohost`; define it, and do not strip it");

  const Range used = program.extent();
  const Index first = used.first / kPageBytes * kPageBytes;
  const Index end = std::min(round_up(used.end, kPageBytes) + kSpareBytes, Index{1} << 32);
  const auto size = static_cast<std::size_t>(end - first);
  // calloc, unlike a vector, touches no page that the program does not.
  const std::unique_ptr<void, void (*)(void*)> bytes(std::calloc(size, 1), std::free);
  require(bytes != nullptr, "no room for {} bytes of memory; link the segments closer", size);
  const Memory memory{static_cast<std::uint32_t>(first),
                      {static_cast<std::uint8_t*>(bytes.get()), size}};
  program.load_into(memory);
  const std::uint8_t* result = memory.find(symbol->second, 4);
  require(result != nullptr, "`tohost` at {:#010x} lies outside the program's memory",
          symbol->second);

  ToHost tohost(memory);
  Core core(memory, tohost, timing, program.entry);
  core.set_reg(Core::kStackPointer, static_cast<std::uint32_t>(end));
  core.watch_stores(symbol->second);
  run_until_written(core, tohost, most_instructions);

  BareMetalRun run{0, core.instructions(), core.cycles()};
  std::memcpy(&run.tohost, result, sizeof run.tohost);
  return run;
}

}  // namespace acim::riscv
