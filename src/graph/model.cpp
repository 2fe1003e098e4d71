#include "graph/model.hpp"

#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <limits>
#include <set>

#include "acim/base/files.hpp"
#include "acim/base/narrow_float.hpp"
#include "graph/limits.hpp"

namespace acim::graph {
namespace {

namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

// Newer than the installed ONNX headers.
constexpr int kUint4 = 21;
constexpr int kInt4 = 22;
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

constexpr Index kOldestOpset = 7;
constexpr Index kNewestOpset = 29;
constexpr std::uintmax_t kMostFileBytes = std::numeric_limits<std::int32_t>::max();

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

std::ifstream open(const fs::path& file) {
  std::error_code error;
  require(fs::is_regular_file(file, error), "there is no such file");
  std::ifstream stream(file, std::ios::binary);
  require(stream.is_open(), "the file cannot be read; check its permissions");
  return stream;
}

template <class Message>
Message parse(const fs::path& file) {
  std::ifstream stream = open(file);
  require(fs::file_size(file) <= kMostFileBytes,
          "an ONNX file holds at most 2 GiB; save the model with external data");
  const google::protobuf::LogSilencer quiet;
  Message message;
  require(message.ParseFromIstream(&stream), "this is not an ONNX file, or it is truncated");
  return message;
}

Index parse_byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  Index count = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
  require(parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() && count >= 0,
          "its external {} '{}' is not a number of bytes", entry.key(), text);
  return count;
}

std::string read_external(const Proto& proto, const fs::path& folder, Index bytes) {
  std::string location;
  Index offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_byte_count(entry);
    if (entry.key() == "length") {
      require(parse_byte_count(entry) == bytes, "its shape needs {} bytes, but its data has {}",
              bytes, entry.value());
    }
  }
  return within(fmt::format("external data '{}'", location), [&] {
    const fs::path file = file_inside(folder, location);
    std::ifstream stream = open(file);
    const auto size = static_cast<Index>(fs::file_size(file));
    require(offset <= size && bytes <= size - offset,
            "the file is truncated: it has {} bytes, and the tensor needs {} from byte {}", size,
            bytes, offset);
    std::string data(bytes, '\0');
    require(stream.seekg(offset).read(data.data(), bytes).good(), "the file cannot be read");
    return data;
  });
}

/// Decodes a tensor. It takes the proto's bytes, so that a model is never in memory twice.
class ConstantReader {
 public:
  ConstantReader(Proto& proto, const fs::path& folder)
      : proto_(proto),
        folder_(folder),
        element_(element_type(proto.data_type())),
        shape_(proto.dims().begin(), proto.dims().end()) {
    require_storable(shape_);
  }

  Constant read() && { return {std::make_shared<const Tensor>(decode()), element_}; }

 private:
  Tensor decode() {
    const auto& small = proto_.int32_data();
    switch (proto_.data_type()) {
      case Proto::FLOAT: return converted<float, float>(proto_.float_data());
      case Proto::DOUBLE: return converted<double, float>(proto_.double_data());
      case Proto::FLOAT16: return widened(DType::f16);
      case Proto::BFLOAT16: return widened(DType::bf16);
      case Proto::INT8: return converted<std::int8_t, std::int8_t>(small);
      case Proto::INT16: return converted<std::int16_t, std::int32_t>(small);
      case Proto::UINT16: return converted<std::uint16_t, std::int32_t>(small);
      case Proto::INT32: return converted<std::int32_t, std::int32_t>(small);
      case Proto::UINT32: return converted<std::uint32_t, Index>(proto_.uint64_data());
      case Proto::INT64: return converted<Index, Index>(proto_.int64_data());
      case kUint4: return unpacked(0);
      case kInt4: return unpacked(8);
      default: return converted<std::uint8_t, std::uint8_t>(small);
    }
  }

  /// Of `count` elements, from whichever of a tensor's three places holds them.
  template <class Stored, class Field>
  std::string take_bytes(const Field& field, Index count) {
    const Index bytes = count * Index{sizeof(Stored)};
    if (proto_.data_location() == Proto::EXTERNAL) return read_external(proto_, folder_, bytes);
    if (proto_.has_raw_data()) {
      require(std::ssize(proto_.raw_data()) == bytes, "its shape needs {} bytes, but it has {}",
              bytes, proto_.raw_data().size());
      return std::move(*proto_.mutable_raw_data());
    }
    require(field.size() == count, "its shape needs {} values, but it has {}", count, field.size());
    const std::vector<Stored> elements(field.begin(), field.end());
    const auto* first = reinterpret_cast<const char*>(elements.data());
    return {first, first + bytes};
  }

  template <class Stored, class Held, class Field>
  Tensor converted(const Field& field) {
    const std::string bytes = take_bytes<Stored>(field, element_count(shape_));
    Tensor tensor(element_.held_as, shape_);
    const char* next = bytes.data();
    for (Held& held : tensor.values<Held>()) {
      Stored stored;
      std::memcpy(&stored, next, sizeof stored);
      next += sizeof stored;
      held = static_cast<Held>(stored);
    }
    return tensor;
  }

  Tensor widened(DType half) {
    const std::string bytes = take_bytes<std::uint16_t>(proto_.int32_data(), element_count(shape_));
    Tensor tensor(DType::f32, shape_);
    acim::widen(reinterpret_cast<const std::byte*>(bytes.data()), half, tensor.values<float>());
    return tensor;
  }

  Tensor unpacked(int sign_bit) {
    const Index count = element_count(shape_);
    const std::string pairs = take_bytes<std::uint8_t>(proto_.int32_data(), ceil_div(count, 2));
    Tensor tensor(element_.held_as, shape_);
    for (Index at = 0; at < count; ++at) {
      const int nibble = (pairs[at / 2] >> (at % 2 * 4)) & 15;
      tensor.bytes()[at] = static_cast<std::byte>((nibble ^ sign_bit) - sign_bit);
    }
    return tensor;
  }

  Proto& proto_;
  const fs::path& folder_;
  ElementType element_;
  Shape shape_;
};

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

/// The bytes of each value of a field, which the installed ONNX headers need not know.
std::vector<std::string> field_values(const google::protobuf::Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> values;
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED) {
      values.push_back(field.length_delimited());
    }
  }
  return values;
}

/// "domain.op:overload", for a node or a function.
template <class Message>
std::string qualified(const Message& message, const std::string& op, int overload_field) {
  if (is_onnx_domain(message.domain())) return op;
  std::string name = message.domain() + "." + op;
  for (const std::string& overload : field_values(message, overload_field)) {
    if (!overload.empty()) name += ":" + overload;
  }
  return name;
}

/// Of a model or a function.
template <class Message>
std::optional<Index> onnx_opset(const Message& message) {
  for (const auto& set : message.opset_import()) {
    if (!is_onnx_domain(set.domain())) continue;
    require(set.version() >= kOldestOpset, "opset {} is too old; convert the model to {} or later",
            set.version(), kOldestOpset);
    return set.version();
  }
  return std::nullopt;
}

/// What a node needs from the file around it.
struct Surroundings {
  fs::path folder;
  Index opset = 0;
};

Body read_body(onnx::GraphProto& graph, const Surroundings& around);

Attribute read_attribute(onnx::AttributeProto& proto, const Surroundings& around) {
  if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
  using Kind = onnx::AttributeProto;
  switch (proto.type()) {
    case Kind::INT: return Index{proto.i()};
    case Kind::FLOAT: return proto.f();
    case Kind::STRING: return proto.s();
    case Kind::INTS: return Shape(proto.ints().begin(), proto.ints().end());
    case Kind::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case Kind::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case Kind::TENSOR: return ConstantReader(*proto.mutable_t(), around.folder).read();
    case Kind::GRAPH: return std::make_shared<const Body>(read_body(*proto.mutable_g(), around));
    default: return {};
  }
}

ModelNode read_node(onnx::NodeProto& proto, const Surroundings& around) {
  require(std::max(proto.input_size(), proto.output_size()) <= kMostNodeInputs,
          "node '{}' has over {} inputs or outputs; split it", proto.name(), kMostNodeInputs);
  ModelNode node;
  node.op = qualified(proto, proto.op_type(), kNodeOverloadField);
  node.opset = around.opset;
  node.inputs.assign(proto.input().begin(), proto.input().end());
  node.outputs.assign(proto.output().begin(), proto.output().end());
  node.name = proto.name();
  for (const std::string& output : node.outputs) {
    if (node.name.empty()) node.name = output;
  }
  for (auto& attribute : *proto.mutable_attribute()) {
    within(fmt::format("node '{}' ({}): attribute '{}'", node.name, node.op, attribute.name()),
           [&] { node.attributes[attribute.name()] = read_attribute(attribute, around); });
  }
  return node;
}

Body read_body(onnx::GraphProto& graph, const Surroundings& around) {
  require(graph.sparse_initializer().empty(),
          "sparse initialisers are not supported; save the model with dense ones");
  require_few_nodes(graph.node_size());
  Body body;
  for (Proto& tensor : *graph.mutable_initializer()) {
    within(fmt::format("tensor '{}'", tensor.name()), [&] {
      body.initialisers.emplace_back(tensor.name(), ConstantReader(tensor, around.folder).read());
    });
  }
  for (auto& node : *graph.mutable_node()) body.nodes.push_back(read_node(node, around));
  for (const auto& input : graph.input()) body.inputs.push_back(input.name());
  for (const auto& output : graph.output()) body.outputs.push_back(output.name());
  return body;
}

LocalFunction read_function(onnx::FunctionProto& proto, Surroundings around) {
  require_few_nodes(proto.node_size());
  around.opset = onnx_opset(proto).value_or(around.opset);
  LocalFunction function;
  for (const std::string& bytes : field_values(proto, kFunctionDefaultsField)) {
    onnx::AttributeProto attribute;
    require(attribute.ParseFromString(bytes), "the default of an attribute is damaged");
    function.defaults[attribute.name()] = read_attribute(attribute, around);
  }
  function.body.inputs.assign(proto.input().begin(), proto.input().end());
  function.body.outputs.assign(proto.output().begin(), proto.output().end());
  for (auto& node : *proto.mutable_node()) function.body.nodes.push_back(read_node(node, around));
  return function;
}

ModelInput read_input(const onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  require(type.has_shape(), "it is not a tensor of known rank; export the model with its shape");
  ModelInput input{proto.name(), element_type(type.elem_type()), {}};
  for (const auto& dimension : type.shape().dim()) {
    // Some exporters write -1 for a dynamic size.
    const bool known = dimension.has_dim_value() && dimension.dim_value() >= 0;
    input.dimensions.push_back({known ? std::optional<Index>(dimension.dim_value()) : std::nullopt,
                                dimension.dim_param()});
  }
  return input;
}

fs::path folder_of(const fs::path& file) { return fs::canonical(fs::absolute(file).parent_path()); }

}  // namespace

ElementType element_type(Index onnx_code) {
  switch (onnx_code) {
    case Proto::FLOAT: return {"float32", DType::f32};
    case Proto::DOUBLE: return {"float64", DType::f32};
    case Proto::FLOAT16: return {"float16", DType::f32};
    case Proto::BFLOAT16: return {"bfloat16", DType::f32};
    case Proto::BOOL: return kBool;
    case Proto::UINT8: return {"uint8", DType::u8, true, 8};
    case Proto::INT8: return {"int8", DType::i8, true, 8, true};
    case Proto::INT32: return {"int32", DType::i32, true, 32, true};
    case Proto::INT64: return {"int64", DType::i64, true, 64, true};
    case Proto::INT16: return {"int16", DType::i32, false, 16, true};
    case Proto::UINT16: return {"uint16", DType::i32, false, 16};
    case Proto::UINT32: return {"uint32", DType::i64, false, 32};
    case kUint4: return {"uint4", DType::u8, false, 4};
    case kInt4: return {"int4", DType::i8, false, 4, true};
    default:
      fail<InputError>(
          "ONNX element type {} is not supported; use floats of 16 bits or more, "
          "integers or bool",
          onnx_code);
  }
}

ElementType element_type(DType type) {
  switch (type) {
    case DType::u8: return element_type(Proto::UINT8);
    case DType::i8: return element_type(Proto::INT8);
    case DType::i32: return element_type(Proto::INT32);
    case DType::i64: return element_type(Proto::INT64);
    default: return element_type(Proto::FLOAT);
  }
}

Model read_model(const fs::path& file) {
  auto proto = parse<onnx::ModelProto>(file);
  require(proto.has_graph(), "this is not an ONNX model: it is empty or has no graph");
  require(!proto.opset_import().empty(),
          "the model names no ONNX opset; the file may be truncated");
  // A model of only local functions, or only another domain's operators, needs none of ONNX's.
  const Surroundings around{folder_of(file), onnx_opset(proto).value_or(kNewestOpset)};
  Model model;
  model.body = read_body(*proto.mutable_graph(), around);
  require(!model.body.outputs.empty(), "the model has no outputs");
  for (auto& function : *proto.mutable_functions()) {
    const std::string name = qualified(function, function.name(), kFunctionOverloadField);
    within(fmt::format("function '{}'", name),
           [&] { model.functions[name] = read_function(function, around); });
  }
  std::set<std::string_view> initialised;
  for (const auto& named : model.body.initialisers) initialised.insert(named.first);
  for (const auto& input : proto.graph().input()) {
    if (initialised.contains(input.name())) continue;
    within(fmt::format("input '{}'", input.name()),
           [&] { model.inputs.push_back(read_input(input)); });
  }
  return model;
}

Tensor read_tensor_proto(const fs::path& file) {
  return within(file.string(), [&] {
    auto proto = parse<Proto>(file);
    return Tensor(*ConstantReader(proto, folder_of(file)).read().tensor);
  });
}

}  // namespace acim::graph
