#pragma once

#include <functional>
#include <map>

#include "support/onnx_builder.hpp"

/// Networks of many shapes with random weights, for timing the simulator itself.
namespace acim::survey {

using test::OnnxBuilder;

struct Model {
  Shape input;
  std::function<std::string(OnnxBuilder&, std::string input)> build;
};

inline std::string conv_relu(OnnxBuilder& model, const std::string& x, Index inputs, Index outputs,
                             Index kernel, Index stride = 1, Index groups = 1) {
  return model.node("Relu",
                    {model.conv(x, inputs, outputs, kernel, stride, static_cast<int>(groups))});
}

inline std::string classify(OnnxBuilder& model, const std::string& x, Index channels,
                            Index classes = 10) {
  return model.dense(model.node("Flatten", {model.node("GlobalAveragePool", {x})}), channels,
                     classes);
}

inline Model plain_network(int layers) {
  return {{1, 16, 16, 16}, [=](OnnxBuilder& model, std::string x) {
            for (int layer = 0; layer < layers; ++layer) x = conv_relu(model, x, 16, 16, 3);
            return classify(model, x, 16);
          }};
}

inline std::string depthwise_network(OnnxBuilder& model, std::string x) {
  Index channels = 16;
  x = conv_relu(model, x, 3, channels, 3, 2);
  for (int block = 0; block < 8; ++block) {
    const Index growth = 1 + block % 2;
    x = conv_relu(model, x, channels, channels, 3, growth, channels);
    x = conv_relu(model, x, channels, growth * channels, 1);
    channels *= growth;
  }
  return classify(model, x, channels);
}

inline std::string pointwise_network(OnnxBuilder& model, std::string x) {
  for (int block = 0; block < 6; ++block)
    x = model.node("Add", {x, model.conv(conv_relu(model, x, 64, 384, 1), 384, 64, 1)});
  return classify(model, x, 64);
}

/// With the layers of torchvision's.
inline std::string resnet18(OnnxBuilder& model, std::string x) {
  x = model.node("MaxPool", {conv_relu(model, x, 3, 64, 7, 2)},
                 {{"kernel_shape", Shape{3, 3}}, {"strides", Shape{2, 2}}, {"pads", Shape(4, 1)}});
  Index inputs = 64;
  for (const Index outputs : {64, 64, 128, 128, 256, 256, 512, 512}) {
    const Index stride = outputs / inputs;
    const std::string main =
        model.conv(conv_relu(model, x, inputs, outputs, 3, stride), outputs, outputs, 3);
    if (stride > 1) x = model.conv(x, inputs, outputs, 1, stride);
    x = model.node("Relu", {model.node("Add", {main, x})});
    inputs = outputs;
  }
  return classify(model, x, inputs, 1000);
}

inline std::string dense_network(OnnxBuilder& model, std::string x) {
  for (int layer = 0; layer < 3; ++layer) x = model.node("Relu", {model.dense(x, 2048, 2048)});
  return model.dense(x, 2048, 10);
}

inline std::string encoder(OnnxBuilder& model, std::string x) {
  const auto project = [&](const std::string& from, Index inputs, Index outputs) {
    return model.node("MatMul", {from, model.random({inputs, outputs}, 0.1)});
  };
  for (int block = 0; block < 3; ++block) {
    const std::string normal = model.node("LayerNormalization", {x, model.random({128})});
    const auto heads = [&](const Shape& order) {
      const std::string split =
          model.node("Reshape", {project(normal, 128, 128), model.integers({1, 48, 4, 32})});
      return model.node("Transpose", {split}, {{"perm", order}});
    };
    const std::string queries = heads({0, 2, 1, 3});
    const std::string scores = model.node("MatMul", {queries, heads({0, 2, 3, 1})});
    const std::string values = heads({0, 2, 1, 3});
    const std::string mixed =
        model.node("Transpose", {model.node("MatMul", {model.node("Softmax", {scores}), values})},
                   {{"perm", Shape{0, 2, 1, 3}}});
    const std::string joined = model.node("Reshape", {mixed, model.integers({1, 48, 128})});
    x = model.node("Add", {x, project(joined, 128, 128)});
    x = model.node("Add", {x, project(model.node("Relu", {project(x, 128, 512)}), 512, 128)});
  }
  return x;
}

inline const std::map<std::string, Model>& models() {
  static const std::map<std::string, Model> kModels{
      {"plain8", plain_network(8)},
      {"plain80", plain_network(80)},
      {"depthwise", {{1, 3, 96, 96}, depthwise_network}},
      {"pointwise", {{1, 64, 14, 14}, pointwise_network}},
      {"resnet18", {{1, 3, 224, 224}, resnet18}},
      {"dense", {{1, 2048}, dense_network}},
      {"encoder", {{1, 48, 128}, encoder}}};
  return kModels;
}

}  // namespace acim::survey
