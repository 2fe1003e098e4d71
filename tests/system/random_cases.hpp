#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/onnx_builder.hpp"

namespace acim::test {

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(scramble(seed)) {}

  int between(int least, int most) {
    return least + static_cast<int>(scramble(++state_) % (most - least + 1));
  }
  bool one_in(int chances) { return between(1, chances) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::uint64_t state_;
};

/// A few layers of a CNN, with ragged shapes, branches and a random head.
class RandomNetwork {
 public:
  explicit RandomNetwork(std::uint64_t seed) : model(17, seed), dice_(seed) {
    x_ = model.input({1, channels_, height_, width_});
    for (int layers = dice_.between(1, 5); layers > 0; --layers) add_layer();
    add_head();
    model.output(x_);
  }

  OnnxBuilder model;

 private:
  void convolve(Index outputs, Index kernel, Index stride, int groups = 1) {
    x_ = model.conv(x_, channels_, outputs, kernel, stride, groups);
    channels_ = outputs;
    height_ = ceil_div(height_, stride);
    width_ = ceil_div(width_, stride);
  }

  void add_layer() {
    const std::string skip = x_;
    const Index skip_channels = channels_;
    switch (dice_.between(0, 8)) {
      case 0:
        convolve(dice_.between(1, 24), 3, 1);
        x_ = model.node("Relu", {x_});
        convolve(skip_channels, dice_.pick({1, 3, 5}), 1);
        x_ = model.node("Relu", {model.node("Add", {x_, skip})});
        break;
      case 1:
        convolve(channels_ * dice_.between(1, 2), 3, dice_.between(1, 2),
                 static_cast<int>(channels_));
        break;
      case 2:
        x_ = model.node(
            dice_.pick({"MaxPool", "AveragePool"}), {x_},
            {{"kernel_shape", Shape{3, 3}}, {"strides", Shape{2, 2}}, {"pads", Shape{1, 1, 1, 1}}});
        height_ = ceil_div(height_, 2);
        width_ = ceil_div(width_, 2);
        break;
      case 3:
        convolve(dice_.between(1, 12), dice_.pick({1, 3}), 1);
        x_ = model.node("Concat", {skip, x_}, {{"axis", 1}});
        channels_ += skip_channels;
        break;
      case 4:
        x_ = model.node("GlobalAveragePool", {x_});
        x_ = model.node("Mul",
                        {skip, model.node("Sigmoid", {model.conv(x_, channels_, channels_, 1)})});
        break;
      case 5:
        x_ = model.node("Transpose", {x_}, {{"perm", Shape{0, 1, 3, 2}}});
        std::swap(height_, width_);
        [[fallthrough]];
      default:
        convolve(dice_.between(1, 40), dice_.pick({1, 3, 3, 5}), dice_.pick({1, 1, 2}));
        x_ = model.node(dice_.pick({"Relu", "Relu", "LeakyRelu", "Tanh", "Identity"}), {x_});
    }
  }

  void add_head() {
    if (dice_.one_in(3)) return;
    if (dice_.one_in(2)) {
      x_ = model.node("GlobalAveragePool", {x_});
      height_ = width_ = 1;
    }
    x_ = model.dense(model.node("Flatten", {x_}), channels_ * height_ * width_,
                     dice_.between(2, 20));
    if (dice_.one_in(2)) x_ = model.node("Softmax", {x_});
  }

  Dice dice_;
  Index channels_ = dice_.between(1, 9);
  Index height_ = dice_.between(1, 10);
  Index width_ = dice_.between(1, 12);
  std::string x_;
};

/// Transformer blocks with ragged sizes.
inline OnnxBuilder random_encoder(std::uint64_t seed) {
  Dice dice(seed);
  OnnxBuilder model(17, seed);
  const Index tokens = dice.between(1, 19);
  const Index heads = dice.between(1, 3);
  const Index head = dice.between(2, 13);
  const Index width = heads * head;
  const auto project = [&](const std::string& x, Index inputs, Index outputs) {
    return model.node("Add", {model.node("MatMul", {x, model.random({inputs, outputs}, 0.3)}),
                              model.random({outputs})});
  };
  std::string x = model.input({1, tokens, width});
  for (int blocks = dice.between(1, 2); blocks > 0; --blocks) {
    const std::string normal = model.node("LayerNormalization", {x, model.random({width})});
    const auto by_heads = [&](const Shape& order) {
      const std::string split = model.node(
          "Reshape", {project(normal, width, width), model.integers({1, tokens, heads, head})});
      return model.node("Transpose", {split}, {{"perm", order}});
    };
    const std::string queries = by_heads({0, 2, 1, 3});
    const std::string keys = by_heads({0, 2, 3, 1});
    const std::string values = by_heads({0, 2, 1, 3});
    const std::string weights = model.node("Softmax", {model.node("MatMul", {queries, keys})});
    const std::string mixed = model.node("Transpose", {model.node("MatMul", {weights, values})},
                                         {{"perm", Shape{0, 2, 1, 3}}});
    const std::string joined = model.node("Reshape", {mixed, model.integers({1, tokens, width})});
    x = model.node("Add", {x, project(joined, width, width)});
    const Index hidden = dice.between(1, 70);
    const std::string inner = model.node("Relu", {project(x, width, hidden)});
    x = model.node("Add", {x, project(inner, hidden, width)});
  }
  model.output(x);
  return model;
}

inline std::vector<std::string> random_chip_settings(std::uint64_t seed) {
  Dice dice(~seed);
  std::vector<std::string> settings;
  const auto set = [&](std::string_view key, const auto& value) {
    settings.push_back(fmt::format("{}={}", key, value));
  };
  set("noc.width", dice.between(1, 5));
  set("noc.height", dice.between(1, 4));
  set("noc.vcs", dice.between(1, 4));
  set("noc.buffer_flits", dice.between(2, 8));
  set("noc.flit_bytes", dice.pick({8, 16, 32, 50}));
  set("noc.packet_bytes", dice.pick({7, 64, 256}));
  set("noc.routing", dice.pick({"xy", "yx"}));
  set("array.rows", dice.pick({40, 64, 100, 256, 1024}));
  set("array.columns", dice.pick({13, 32, 64, 256}));
  set("array.count", dice.pick({1, 2, 5, 12}));
  set("adc.count", dice.pick({3, 8, 13}));
  set("adc.bits", dice.between(5, 10));
  set("adc.step_cycles", dice.pick({1, 4}));
  set("input.bits_per_phase", dice.pick({1, 1, 2, 3, 8}));
  set("sequencer.input_registers", dice.between(1, 3));
  set("simd.lanes", dice.pick({3, 16, 64}));
  set("sram.bytes", dice.pick({8192, 32768, 65536}));
  set("sram.banks", dice.between(1, 8));
  set("sram.word_bytes", dice.pick({4, 16, 32}));
  set("sram.latency_cycles", dice.between(1, 4));
  set("sram.interleave", dice.pick({"word", "swizzle", "block"}));
  set("sram.arbitration", dice.pick({"round_robin", "priority", "oldest"}));
  set("controller.queue_commands", dice.between(1, 4));
  set("dram.attached", dice.one_in(3));
  set("system.chips", dice.pick({1, 1, 2, 3}));
  set("system.link_bytes_per_s", dice.pick({3e9, 16e9, 100e9}));
  return settings;
}

/// A random chip with 1 to 7 bits in its inputs, its weights or both.
inline std::vector<std::string> random_narrow_chip_settings(std::uint64_t seed) {
  Dice dice(seed * 5 + 2);
  std::vector<std::string> settings = random_chip_settings(seed);
  const auto set = [&](std::string_view key, const auto& value) {
    std::erase_if(settings, [&](const std::string& old) { return old.starts_with(key); });
    settings.push_back(fmt::format("{}={}", key, value));
  };
  const int input_bits = dice.between(1, 8);
  set("input.bits", input_bits);
  set("input.bits_per_phase", dice.between(1, input_bits));
  set("input.sign", dice.pick({"offset", "bipolar", "two_pass"}));
  set("weights.bits", dice.between(1, input_bits == 8 ? 7 : 8));
  set("weights.scale", dice.pick({"channel", "layer", "array"}));
  if (dice.one_in(3)) set("weights.cell_bits", 1);
  if (dice.one_in(3)) {
    set("weights.encoding", "offset");
    set("weights.subtraction", dice.pick({"digital", "reference_column"}));
  }
  return settings;
}

inline std::vector<std::string> random_digital_chip_settings(std::uint64_t seed) {
  Dice dice(seed * 3 + 1);
  std::vector<std::string> settings = random_chip_settings(seed);
  const auto set = [&](std::string_view key, const auto& value) {
    std::erase_if(settings, [&](const std::string& old) { return old.starts_with(key); });
    settings.push_back(fmt::format("{}={}", key, value));
  };
  if (dice.one_in(2)) {
    set("digital.everywhere", true);
  } else {
    set("noc.width", dice.between(3, 5));
    set("digital.tiles", dice.between(1, 2));
    set("mapper.weights_on", dice.pick({"auto", "digital"}));
  }
  set("digital.rows", dice.pick({1, 4, 7, 32}));
  set("digital.columns", dice.pick({3, 8, 32}));
  set("digital.dataflow", dice.pick({"auto", "auto", "output", "weight", "input", "row"}));
  set("digital.format",
      dice.pick({"int8", "int8", "int8", "int4", "bf16", "fp16", "e4m3", "e5m2"}));
  set("digital.scratchpad_bytes", dice.pick({1024, 4096, 65536}));
  set("digital.double_buffer", !dice.one_in(4));
  set("digital.overlap", dice.one_in(2));
  set("digital.output_lanes", dice.pick({5, 64}));
  if (dice.one_in(4)) set("digital.tile", dice.pick({5, 8}));
  if (dice.one_in(4)) return settings;
  set("dram.attached", true);
  set("dma.tags", dice.pick({2, 64}));
  set("noc.packet_bytes", dice.pick({50, 64, 256}));
  set("digital.weights", dice.pick({"auto", "sram", "dram"}));
  set("digital.activations", dice.pick({"auto", "sram", "dram", "dram"}));
  return settings;
}

}  // namespace acim::test
