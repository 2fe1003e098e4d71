#include "compiler/quantise/spread.hpp"

#include <cmath>

#include "acim/kernel/routine.hpp"
#include "compiler/quantise/passes.hpp"

namespace acim::compiler::quantiser {
namespace {

std::vector<double> broadcast(const Spread& spread, const Shape& extents) {
  kernel::Affine address{0, broadcast_strides(spread.extents)};
  address.strides.resize(extents.size());
  std::vector<double> values;
  values.reserve(element_count(extents));
  for_each_position(extents, address, [&](Index at) { values.push_back(spread.values[at]); });
  return values;
}

template <class Combine>
Spread combine(const Spread& a, const Spread& b, Combine how) {
  Shape extents = a.extents.empty() ? b.extents : a.extents;
  for (std::size_t i = 0; i < b.extents.size(); ++i)
    extents[i] = std::max(extents[i], b.extents[i]);
  Spread result{extents, broadcast(a, extents)};
  std::ranges::transform(result.values, broadcast(b, extents), result.values.begin(), how);
  return result;
}

}  // namespace

Spread Spread::of(const kernel::Operand& operand, const Tensor& constant, const Shape& loops) {
  Spread spread{varying_extents(operand, loops), {}};
  const Tensor stored = materialise(operand, constant, spread.extents);
  for (Index i = 0; i < stored.size(); ++i) {
    spread.values.push_back(stored.at(i) - operand.zero_point);
  }
  return spread;
}

std::optional<double> Spread::uniform() const {
  if (std::ranges::count(values, values[0]) < std::ssize(values)) return {};
  return values[0];
}

double Spread::largest_size() const {
  double largest = 0;
  for (const double value : values) {
    largest = std::max(largest, std::isnan(value) ? HUGE_VAL : std::abs(value));
  }
  return largest;
}

Spread operator+(const Spread& a, const Spread& b) { return combine(a, b, std::plus{}); }
Spread operator*(const Spread& a, const Spread& b) { return combine(a, b, std::multiplies{}); }

kernel::Operand add_spread(graph::Graph& graph, const std::string& name, const Spread& spread,
                           DType type) {
  Tensor values(type, {std::ssize(spread.values)});
  for (Index i = 0; i < values.size(); ++i) values.set(i, spread.values[i]);
  return {add_constant(graph, name, std::move(values)), {0, broadcast_strides(spread.extents)}, {}};
}

Shape varying_extents(const kernel::Operand& operand, const Shape& loops) {
  Shape extents(loops.size(), 1);
  for (std::size_t i = 0; i < loops.size(); ++i) {
    if (kernel::varies(operand, loops, static_cast<Index>(i))) extents[i] = loops[i];
  }
  return extents;
}

Tensor materialise(const kernel::Operand& operand, const Tensor& constant, const Shape& loops) {
  kernel::Operation copy;
  copy.kernel = kernel::Kernel::copy;
  copy.loops = loops;
  copy.inputs = {{0, operand.address, operand.guards, operand.fill}};
  const kernel::Declaration source{"", constant.type(), constant.shape(), {}, {}};
  const kernel::View view{constant.bytes().data(), 0};
  Tensor values(constant.type(), loops);
  kernel::Routine(copy, {&source, 1}, constant.type(), 0)
      .run({}, {{&view, 1}, {}}, values.bytes().data(), values.size());
  return values;
}

}  // namespace acim::compiler::quantiser
