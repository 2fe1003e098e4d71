#include "acim/base/cycles.hpp"

#include "acim/base/error.hpp"

namespace acim {

void refuse_long_run(Cycle limit) {
  fail<InputError>(
      "the run would outlast the simulator's clock, which ends at cycle {}; run fewer --samples, "
      "or shorten the slowest step, such as adc.step_cycles or input.settle_cycles",
      limit);
}

}  // namespace acim
