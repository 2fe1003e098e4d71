#include "compiler/map/pooling.hpp"

#include <limits>

#include "compiler/nest.hpp"

namespace acim::compiler {
namespace {

/// Each level leaves an eighth of the bytes, in 32 bits for 8.
constexpr Index kPixelsInPartial = 32;
/// A pool that holds less of a tile's SRAM is not worth more tasks.
constexpr Index kPoolsInTile = 8;

bool can_accumulate(const artifact::Program& program, const Stage& pool) {
  const kernel::Operation& operation = pool.operation;
  if (operation.kernel != kernel::Kernel::reduce || operation.reduction.size() != 1 ||
      operation.loops.empty() || pool.pins != config::LayerMapping{}) {
    return false;
  }
  const kernel::Operand& input = operation.inputs[0];
  const kernel::Declaration& pixels = program.tensors[input.tensor];
  const Index terms = operation.reduction[0];
  const bool is_exact = !is_float(pixels.type) || operation.reducer != kernel::Reducer::sum;
  return is_exact && input.guards.empty() && pixels.history == 0 &&
         program.flows[input.tensor].home == artifact::Home::stream &&
         input.address.strides.back() >= operation.loops.back() && terms > 2 * kPixelsInPartial &&
         terms * operation.loops.back() * size_of(pixels.type) * kPoolsInTile >
             program.chip.sram.bytes;
}

/// What leaves a reduction as it is.
double neutral(kernel::Reducer reducer, DType type, int zero_point) {
  if (reducer == kernel::Reducer::sum) return zero_point;
  const bool is_max = reducer == kernel::Reducer::max;
  if (is_float(type)) return (is_max ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (type == DType::u8) return is_max ? 0 : UINT8_MAX;
  if (type == DType::i8) return is_max ? INT8_MIN : INT8_MAX;
  return is_max ? INT32_MIN : INT32_MAX;
}

void add_partial_reduction(Dataflow& dataflow, Stage& pool, int level) {
  kernel::Operation& whole = pool.operation;
  const DType type = dataflow.program.tensors[whole.inputs[0].tensor].type;
  const Index terms = whole.reduction[0];
  const Index runs = ceil_div(terms, kPixelsInPartial);
  const int channels = static_cast<int>(whole.loops.size()) - 1;

  kernel::Operation partial = whole;
  partial.operands.clear();
  partial.expression.clear();
  insert_loop(partial, channels);
  partial.loops[channels] = runs;
  partial.reduction[0] = kPixelsInPartial;
  kernel::Operand& pixels = partial.inputs[0];
  pixels.address.strides[channels] = pixels.address.strides.back() * kPixelsInPartial;
  if (terms % kPixelsInPartial != 0) {
    Shape strides(pixels.address.strides.size());
    strides[channels] = kPixelsInPartial;
    strides.back() = 1;
    pixels.guards = {{{0, strides}, terms}};
    pixels.fill = neutral(whole.reducer, type, pixels.zero_point);
  }
  const std::string name = fmt::format("{}/partial{}", pool.name, level);
  const int results = dataflow.add_stream(name, is_float(type) ? DType::f32 : DType::i32,
                                          partial.loops, whole.loops.back());
  whole.inputs[0] = dense_view(results, partial.loops);
  std::swap(whole.inputs[0].address.strides[channels], whole.inputs[0].address.strides.back());
  whole.reduction[0] = runs;
  dataflow.stages.push_back(
      {name, pool.layer, artifact::Engine::simd, std::move(partial), channels + 1, results});
}

}  // namespace

void add_partial_reductions(Dataflow& dataflow, Stage& pool) {
  for (int level = 0; can_accumulate(dataflow.program, pool); ++level)
    add_partial_reduction(dataflow, pool, level);
}

}  // namespace acim::compiler
