#include "analog/planes.hpp"

#include <algorithm>

namespace acim::analog {

template <class Values>
FixedMatrix Planes::add_up(bool squared, Values values) const {
  const Index columns = cells_.columns;
  const Index width = round_up(columns, kPanel);
  const Index length = code_.planes() * width;
  std::vector<float> dense(cells_.rows * length);
  for (int crossbar = 0; crossbar < cells_.crossbars; ++crossbar) {
    const float share = code_.share(crossbar);
    const float factor = squared ? share * share : share;
    const Index first = code_.plane_of(crossbar) * width;
    for (int row = 0; row < cells_.rows; ++row) {
      const auto value = values(crossbar, row);
      float* out = &dense[row * length + first];
      for (Index column = 0; column < columns; ++column) out[column] += factor * value(column);
    }
  }
  return {dense, static_cast<int>(length)};
}

FixedMatrix Planes::means() const {
  const Table& bias = cells_.model->read_bias_us;
  const auto per_us = static_cast<float>(1 / cells_.model->level_us);
  const std::vector<float> no_biases(cells_.columns);
  return add_up(false, [&](int crossbar, int row) {
    const std::span<const float> us = cells_.row(crossbar, row);
    const float* biases = bias ? bias(us) : no_biases.data();
    return [=](Index column) { return (std::max(us[column], 0.0F) + biases[column]) * per_us; };
  });
}

FixedMatrix Planes::means(const Wiring& wiring) const {
  const auto per_us = static_cast<float>(1 / cells_.model->level_us);
  return add_up(false, [&](int crossbar, int row) {
    const double* siemens = wiring.effective(crossbar).data();
    return [=, &wiring](Index column) {
      const Index position = wiring.position(crossbar, row, static_cast<int>(column));
      return static_cast<float>(siemens[position] * 1e6) * per_us;
    };
  });
}

FixedMatrix Planes::variances(std::span<const float> shares) const {
  const CellModel& model = *cells_.model;
  const auto scale = static_cast<float>(1 / (model.level_us * model.level_us));
  const std::vector<float> whole(cells_.columns, 1);
  return add_up(true, [&](int crossbar, int row) {
    const float* kept = shares.empty()
                            ? whole.data()
                            : &shares[(Index{crossbar} * cells_.rows + row) * cells_.columns];
    const float* variances = model.read_variance_us2(cells_.row(crossbar, row));
    return [=](Index column) { return std::max(variances[column], 0.0F) * scale * kept[column]; };
  });
}

FixedMatrix Planes::curvature(const Table& term, double factor) const {
  const auto scale = static_cast<float>(factor / cells_.model->level_us);
  return add_up(false, [&](int crossbar, int row) {
    const float* terms = term(cells_.row(crossbar, row));
    return [=](Index column) { return terms[column] * scale; };
  });
}

}  // namespace acim::analog
