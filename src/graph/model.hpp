#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "acim/base/tensor.hpp"

/// An ONNX file as plain structs, so that only the reader sees protobuf.
namespace acim::graph {

/// An ONNX element type, and the type in which we hold it.
struct ElementType {
  std::string_view name;
  DType held_as = DType::f32;
  bool exact = true;  ///< whether `held_as` has the same range, or is a float like it
  int bits = 0;       ///< of an integer type
  bool is_signed = false;
};

inline constexpr ElementType kBool{"bool", DType::u8, false, 1};

/// The ONNX type that has just the range of one of ours.
ElementType element_type(DType type);
/// Throws InputError for a TensorProto.DataType that we cannot hold.
ElementType element_type(Index onnx_code);

struct Constant {
  std::shared_ptr<const Tensor> tensor;
  ElementType element;
};

struct Body;

/// Stands for an attribute of the local function that a node is in.
struct AttributeReference {
  std::string name;
};

/// monostate stands for the kinds that no supported operator takes.
using Attribute = std::variant<std::monostate, Index, float, std::string, Shape, std::vector<float>,
                               std::vector<std::string>, Constant, std::shared_ptr<const Body>,
                               AttributeReference>;

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct ModelNode {
  std::string name;
  std::string op;                   ///< with its domain in front, unless that is ONNX's own
  std::vector<std::string> inputs;  ///< an empty name is an optional input left out
  std::vector<std::string> outputs;
  Attributes attributes;
  Index opset = 0;  ///< of ONNX's own domain; a local function may have another than the model
};

/// The main graph, a branch of an If, or the body of a Loop or a function.
struct Body {
  std::vector<std::string> inputs;
  std::vector<std::pair<std::string, Constant>> initialisers;
  std::vector<ModelNode> nodes;
  std::vector<std::string> outputs;
};

struct LocalFunction {
  Body body;
  Attributes defaults;
};

struct Dimension {
  std::optional<Index> size;
  std::string name;
};

struct ModelInput {
  std::string name;
  ElementType element;
  std::vector<Dimension> dimensions;
};

struct Model {
  std::vector<ModelInput> inputs;  ///< without those that have an initialiser
  Body body;
  std::map<std::string, LocalFunction> functions;  ///< named as a node's `op` would be
};

Model read_model(const std::filesystem::path& file);

/// A file that holds one TensorProto, as ONNX's test data sets do.
Tensor read_tensor_proto(const std::filesystem::path& file);

}  // namespace acim::graph
