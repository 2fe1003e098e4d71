#include "support/onnx_builder.hpp"

#include <onnx/onnx_pb.h>

#include <cmath>
#include <fstream>

namespace acim::test {
namespace {

onnx::TensorProto::DataType onnx_type(DType type) {
  switch (type) {
    case DType::u8: return onnx::TensorProto::UINT8;
    case DType::i8: return onnx::TensorProto::INT8;
    case DType::i32: return onnx::TensorProto::INT32;
    case DType::i64: return onnx::TensorProto::INT64;
    default: return onnx::TensorProto::FLOAT;
  }
}

void write(const Tensor& tensor, onnx::TensorProto& proto) {
  proto.set_data_type(onnx_type(tensor.type()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
}

void write(const OnnxBuilder::Attribute& value, onnx::AttributeProto& proto) {
  if (const auto* integer = std::get_if<int>(&value)) {
    proto.set_type(onnx::AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* real = std::get_if<float>(&value)) {
    proto.set_type(onnx::AttributeProto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(onnx::AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* list = std::get_if<Shape>(&value)) {
    proto.set_type(onnx::AttributeProto::INTS);
    proto.mutable_ints()->Add(list->begin(), list->end());
  } else {
    proto.set_type(onnx::AttributeProto::TENSOR);
    write(std::get<Tensor>(value), *proto.mutable_t());
  }
}

double weight_bound(Index terms) { return std::sqrt(6.0 / static_cast<double>(terms)); }

}  // namespace

Tensor random_tensor(const Shape& shape, std::uint64_t seed, double bound) {
  Tensor tensor(DType::f32, shape);
  std::uint64_t counter = scramble(seed + 1);
  for (float& value : tensor.values<float>()) {
    const double unit = static_cast<double>(scramble(++counter) >> 40) * 0x1p-24;
    value = static_cast<float>((2 * unit - 1) * bound);
  }
  return tensor;
}

OnnxBuilder::OnnxBuilder(int opset, std::uint64_t seed)
    : model_(std::make_shared<onnx::ModelProto>()), seed_(scramble(seed)) {
  model_->set_ir_version(onnx::IR_VERSION);
  model_->add_opset_import()->set_version(opset);
  model_->mutable_graph()->set_name("test");
}

std::string OnnxBuilder::fresh_name(const std::string& stem) {
  return stem + std::to_string(names_[stem]++);
}

std::string OnnxBuilder::input(const Shape& shape, DType type) {
  onnx::ValueInfoProto& input = *model_->mutable_graph()->add_input();
  input.set_name(fresh_name("input"));
  auto& tensor = *input.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx_type(type));
  auto& dimensions = *tensor.mutable_shape();
  for (const Index extent : shape) {
    const std::string name = "size" + std::to_string(dimensions.dim_size());
    if (extent < 0) {
      dimensions.add_dim()->set_dim_param(name);
    } else {
      dimensions.add_dim()->set_dim_value(extent);
    }
  }
  return input.name();
}

void OnnxBuilder::output(const std::string& value, DType type) {
  onnx::ValueInfoProto& output = *model_->mutable_graph()->add_output();
  output.set_name(value);
  output.mutable_type()->mutable_tensor_type()->set_elem_type(onnx_type(type));
}

std::string OnnxBuilder::constant(const Tensor& tensor) {
  onnx::TensorProto& proto = *model_->mutable_graph()->add_initializer();
  proto.set_name(fresh_name("constant"));
  write(tensor, proto);
  return proto.name();
}

std::string OnnxBuilder::integers(const Shape& values) {
  Tensor tensor(DType::i64, {std::ssize(values)});
  std::ranges::copy(values, tensor.values<Index>().begin());
  return constant(tensor);
}

std::string OnnxBuilder::scalar(double value, DType type) {
  Tensor tensor(type, {});
  tensor.set(0, value);
  return constant(tensor);
}

std::string OnnxBuilder::random(const Shape& shape, double bound) {
  return constant(random_tensor(shape, ++seed_, bound));
}

std::string OnnxBuilder::node(const std::string& op, const Names& inputs,
                              const Attributes& attributes) {
  return node(op, inputs, attributes, 1).front();
}

OnnxBuilder::Names OnnxBuilder::node(const std::string& op, const Names& inputs,
                                     const Attributes& attributes, int outputs) {
  onnx::NodeProto& node = *model_->mutable_graph()->add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  while (node.output_size() < outputs) node.add_output(fresh_name(op));
  node.set_name(node.output(0));
  for (const auto& [name, value] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    write(value, attribute);
  }
  return {node.output().begin(), node.output().end()};
}

std::string OnnxBuilder::conv(const std::string& x, Index inputs, Index outputs, Index kernel,
                              Index stride, int groups) {
  const double bound = weight_bound(inputs / groups * kernel * kernel);
  return node(
      "Conv",
      {x, random({outputs, inputs / groups, kernel, kernel}, bound), random({outputs}, 0.1)},
      {{"pads", Shape(4, kernel / 2)}, {"strides", Shape(2, stride)}, {"group", groups}});
}

std::string OnnxBuilder::dense(const std::string& x, Index inputs, Index outputs) {
  return node("Gemm", {x, random({outputs, inputs}, weight_bound(inputs)), random({outputs}, 0.1)},
              {{"transB", 1}});
}

std::filesystem::path OnnxBuilder::save(const std::filesystem::path& file) const {
  std::ofstream stream(file, std::ios::binary);
  ensure(model_->SerializeToOstream(&stream), "cannot write {}", file.string());
  return file;
}

}  // namespace acim::test
