#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "acim/base/error.hpp"
#include "acim/base/text.hpp"
#include "acim/compiler/compile.hpp"
#include "acim/config/io.hpp"
#include "acim/estimate/engine.hpp"
#include "compiler/networks.hpp"

/// The default mapping against every mapping that a user could pin.
namespace acim::compiler::optimum_test {
namespace {

using Settings = std::vector<std::string>;

struct Layer {
  test::Convolution shape;
  Index depth = 0;  ///< of its input
  Index side = 0;   ///< of its output

  Index rows(Index pixels) const {
    return shape.kernel * depth *
           (shape.kernel + (pixels - 1) * std::min(shape.stride, shape.kernel));
  }
};

/// A chain of convolutions on a row of tiles with one array each.
struct Case {
  QuantisedGraph network;
  std::vector<Layer> layers;
  config::Chip chip;
  std::string description;
};

Case draw_case(unsigned seed) {
  std::mt19937 random(seed);
  const auto pick = [&](std::initializer_list<Index> values) {
    return values.begin()[random() % values.size()];
  };
  Case drawn;
  test::Network net(seed);
  const Index side = pick({4, 6, 8});
  int image = net.input({side, side, pick({3, 8, 16})});
  drawn.description = fmt::format("input {}x{}x{}", side, side, net.shape(image)[2]);
  for (Index left = pick({2, 3}); left > 0; --left) {
    const Index kernel = pick({1, 3});
    const test::Convolution layer{pick({8, 16, 24, 48}), kernel, pick({1, 1, 2}), kernel / 2};
    const Index depth = net.shape(image)[2];
    image = net.convolve(image, layer);
    drawn.layers.push_back({layer, depth, net.shape(image)[0]});
    drawn.description += fmt::format(", {0}x{0}/{1} to {2}", kernel, layer.stride, layer.channels);
  }
  drawn.network = net.finish({image});
  const Settings settings{
      fmt::format("noc.width={}", pick({2, 3, 4})),    "noc.height=1",
      fmt::format("array.rows={}", pick({256, 512})),  "array.columns=128",
      fmt::format("adc.count={}", pick({16, 32, 64})), "host.link_bytes_per_s=64e9"};
  drawn.chip = config::with_settings({}, settings);
  drawn.description += "; " + join(settings, " ");
  return drawn;
}

/// In the steady state, by the estimate engine.
double interval_on(const Case& drawn, const Settings& pins) {
  const config::Chip chip = config::with_settings(drawn.chip, pins);
  const artifact::Program program = compile(drawn.network, chip);
  return estimate::Estimator(program).interval(chip);
}

/// One way to run a layer.
struct Pin {
  Settings settings;
  unsigned tiles = 0;  ///< a bit for each
  Cycle each = 0;      ///< the least that its firings take of each of those tiles
  Cycle busiest = 0;   ///< the least that they take of one
  Cycle total = 0;
};

std::string tile_names(unsigned tiles) {
  std::vector<std::string> names;
  for (int tile = 0; tiles >> tile != 0; ++tile) {
    if ((tiles >> tile & 1U) != 0) names.push_back(fmt::format("tile_{}_0", tile));
  }
  return join(names, " ");
}

/// Pixels that divide a line, up to three shards of columns, and replicas, on each set of tiles
/// that takes one task each, or one replica of a shard of columns each.
std::vector<Pin> list_pins(const Case& drawn, std::size_t position) {
  const Layer& layer = drawn.layers[position];
  const config::AnalogConfig& analog = drawn.chip.analog;
  const auto setting = [&](std::string_view key, const auto& value) {
    return fmt::format("layers.conv{}.mapping.{}={}", position, key, value);
  };
  std::vector<Pin> pins;
  for (Index pixels = 1; pixels <= layer.side; ++pixels) {
    const Index steps = layer.side * layer.side / pixels;
    const Index blocks = ceil_div(layer.rows(pixels), Index{analog.array.rows});
    for (Index shards = 1; shards <= 3 && layer.side % pixels == 0; ++shards) {
      const Index columns = layer.shape.channels / shards;
      if (layer.shape.channels % shards != 0 || pixels * columns > analog.array.columns) continue;
      const Cycle firing = analog::firing_time(analog, static_cast<int>(pixels * columns)).interval;
      for (unsigned tiles = 1; tiles < 1U << drawn.chip.tiles(); ++tiles) {
        const Index count = std::popcount(tiles);
        for (Index replicas = 1; replicas <= std::min(steps, count); ++replicas) {
          if (count != replicas * shards && count != replicas * shards * blocks) continue;
          const Cycle step = firing * replicas * shards * blocks / count;
          pins.push_back({{setting("pixels", pixels), setting("columns", columns),
                           setting("replicas", replicas), setting("tiles", tile_names(tiles))},
                          tiles,
                          steps / replicas * step,
                          ceil_div(steps, replicas) * step,
                          steps * shards * blocks * firing});
        }
      }
    }
  }
  // The tiles are alike, so the first layer may as well take the first of them.
  if (position == 0)
    std::erase_if(pins, [](const Pin& pin) { return !std::has_single_bit(pin.tiles + 1); });
  std::ranges::stable_sort(pins, {}, &Pin::total);
  return pins;
}

/// Branch and bound: no mapping is quicker than the firings on its busiest tile.
class Exhaustion {
 public:
  Exhaustion(const Case& drawn, double to_beat) : case_(drawn), best_(to_beat) {
    for (std::size_t layer = 0; layer < drawn.layers.size(); ++layer)
      pins_.push_back(list_pins(drawn, layer));
    extend();
  }

  double best() const { return best_; }
  const Settings& best_pins() const { return best_pins_; }

 private:
  double least_interval() const {
    std::vector<Cycle> loads(case_.chip.tiles());
    Cycle total = 0;
    Cycle busiest = 0;
    for (const Pin* pin : chosen_) {
      for (std::size_t tile = 0; tile < loads.size(); ++tile)
        loads[tile] += (pin->tiles >> tile & 1U) != 0 ? pin->each : 0;
      total += pin->total;
      busiest = std::max(busiest, pin->busiest);
    }
    return static_cast<double>(
        std::max({busiest, std::ranges::max(loads), total / std::ssize(loads)}));
  }

  void extend() {
    if (least_interval() >= best_) return;
    if (chosen_.size() == pins_.size()) return score();
    for (const Pin& pin : pins_[chosen_.size()]) {
      chosen_.push_back(&pin);
      extend();
      chosen_.pop_back();
    }
  }

  void score() {
    Settings settings;
    for (const Pin* pin : chosen_)
      settings.insert(settings.end(), pin->settings.begin(), pin->settings.end());
    try {
      const double interval = interval_on(case_, settings);
      if (interval >= best_) return;
      best_ = interval;
      best_pins_ = settings;
    } catch (const InputError&) {
      return;  // these pins do not fit
    }
  }

  const Case& case_;
  std::vector<std::vector<Pin>> pins_;
  std::vector<const Pin*> chosen_;
  double best_;
  Settings best_pins_;
};

TEST(Optimum, NoPinsBeatTheMapperOnSmallCases) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    const Case drawn = draw_case(seed);
    const double found = interval_on(drawn, {});
    const Exhaustion quicker(drawn, found / 1.03);
    EXPECT_TRUE(quicker.best_pins().empty())
        << drawn.description << " takes " << found << " cycles, and " << quicker.best() << " with "
        << join(quicker.best_pins(), ", ");
  }
}

}  // namespace
}  // namespace acim::compiler::optimum_test
