#pragma once

#include <random>

#include "compiler/networks.hpp"

namespace acim::test {

/// Seeded networks and chips of awkward sizes.
class Dice {
 public:
  /// `size` multiplies the input's extents.
  explicit Dice(unsigned seed, Index size = 1) : random_(seed), net_(seed), size_(size) {}

  compiler::QuantisedGraph network() {
    std::vector<int> made{
        net_.input({size_ * between(1, 12), size_ * between(1, 12), size_ * between(1, 24)})};
    if (between(0, 3) == 0)
      made.push_back(net_.add(made[0], net_.input(Shape(net_.shape(made[0])))));
    for (Index left = between(1, 7); left > 0; --left) made.push_back(layer(made));
    std::vector<int> outputs{made.back()};
    if (made.size() > 3 && between(0, 2) == 0) outputs.push_back(made[2]);
    return net_.finish(outputs);
  }

  std::vector<std::string> settings() {
    std::vector<std::string> all;
    const auto set = [&](const std::string& key, std::initializer_list<const char*> values) {
      all.push_back(key + "=" + values.begin()[between(0, std::ssize(values) - 1)]);
    };
    set("noc.width", {"1", "2", "3", "7"});
    set("noc.height", {"1", "2", "5"});
    set("array.rows", {"7", "32", "100", "256", "1024"});
    set("array.columns", {"5", "32", "64", "256"});
    set("array.count", {"1", "1", "3", "16"});
    set("adc.count", {"4", "16", "256"});
    set("adc.step_cycles", {"1", "24"});
    set("sram.bytes", {"1024", "4096", "16384", "65536"});
    set("dram.attached", {"false", "false", "true"});
    set("mapper.objective", {"throughput", "throughput", "latency", "energy"});
    set("mapper.share_arrays", {"true", "true", "true", "false"});
    return all;
  }

 private:
  Index between(Index least, Index most) {
    return least + static_cast<Index>(random_() % (most - least + 1));
  }

  /// The earliest tensor with these first extents.
  int like(const std::vector<int>& made, const Shape& shape) const {
    return *std::ranges::find_if(made, [&](int tensor) {
      return std::equal(shape.begin(), shape.end(), net_.shape(tensor).begin());
    });
  }

  int layer(const std::vector<int>& made) {
    const int last = made.back();
    const Shape in = net_.shape(last);
    const Index size = between(1, 3);
    switch (between(0, 13)) {
      case 0: return net_.max_pool(last, size, between(1, 2));
      case 1: return net_.add(like(made, in), last);
      case 2: return net_.concatenate(like(made, {in[0], in[1]}), last);
      case 3: return net_.transpose(last);
      case 4: return net_.add(last, net_.dense(net_.mean(last), in[2]));
      case 5: return net_.correlate(last);
      case 6: return net_.embed(last, between(1, 12));
      case 7: return net_.dense(net_.flatten(last), between(1, 20));
      case 8: return net_.convolve(last, {.channels = in[2], .plus = like(made, in)});
      default: return convolution(last);
    }
  }

  int convolution(int image) {
    const Shape in = net_.shape(image);
    Convolution layer{0, between(1, 4), between(1, 3), between(0, 2), between(1, 2)};
    const Index span = layer.dilation * (layer.kernel - 1) + 1;
    layer.pad = std::max(layer.pad, ceil_div(span - std::min(in[0], in[1]), 2));
    layer.groups = between(0, 2) == 0 ? between(1, in[2]) : 1;
    while (in[2] % layer.groups != 0) ++layer.groups;
    layer.channels = layer.groups * between(1, std::max<Index>(2, 30 / layer.groups));
    return net_.convolve(image, layer);
  }

  std::mt19937 random_;
  Network net_;
  Index size_;
};

}  // namespace acim::test
