#include <gmock/gmock.h>
#include <onnx/onnx_pb.h>

#include <fstream>
#include <sstream>

#include "graph/operators/operators.hpp"
#include "importing.hpp"

namespace acim::graph {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class ModelFile : public test::Importing {
 protected:
  /// The message with which the file is refused; empty if it is not.
  std::string refusal(const ImportOptions& options = {}) const {
    try {
      import_onnx(file, options);
      return "";
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::StartsWith(file.string()));
      return error.what();
    }
  }

  std::string refusal_of_bytes(const std::string& bytes) const {
    std::filesystem::remove(file);  // overwriting makes some file systems wait for the disk
    std::ofstream(file, std::ios::binary) << bytes;
    return refusal();
  }

  std::string refusal_of(const std::string& output) {
    model.output(output);
    return refusal_of_bytes(model.proto().SerializeAsString());
  }

  /// Makes the model's output an initialiser of two elements, for the test to fill in.
  onnx::TensorProto& stored_pair(int type) {
    model.output(model.random({2}));
    onnx::TensorProto& proto = *model.proto().mutable_graph()->mutable_initializer(0);
    proto.set_data_type(type);
    proto.clear_raw_data();
    return proto;
  }

  std::vector<float> output_values() {
    const Tensor output = Reference(import_onnx(model.save(file))).run({}).front();
    return {output.values<float>().begin(), output.values<float>().end()};
  }
};

void set_external(onnx::TensorProto& proto, const std::string& location, int offset) {
  proto.set_data_location(onnx::TensorProto::EXTERNAL);
  proto.clear_external_data();
  for (const auto& [key, value] :
       {std::pair("location", location), std::pair("offset", std::to_string(offset))}) {
    auto& entry = *proto.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

TEST_F(ModelFile, HalfAndDoublePrecisionBecomeFloats) {
  onnx::TensorProto& proto = stored_pair(onnx::TensorProto::FLOAT16);
  proto.add_int32_data(0xc100);
  proto.add_int32_data(0x0001);
  EXPECT_THAT(output_values(), ElementsAre(-2.5F, 0x1p-24F));
  proto.set_data_type(onnx::TensorProto::BFLOAT16);
  EXPECT_THAT(output_values(), ElementsAre(-8.0F, 0x1p-133F));
  proto.set_data_type(onnx::TensorProto::DOUBLE);
  proto.add_double_data(0.1);
  proto.add_double_data(3);
  EXPECT_THAT(output_values(), ElementsAre(0.1F, 3.0F));
}

TEST_F(ModelFile, ExternalDataIsReadOnlyFromTheModelsFolder) {
  std::filesystem::create_directory(folder / "inner");
  file = folder / "inner/model.onnx";
  const std::array<float, 3> data{1, 2, 3};
  for (const std::string name : {"inner/weights", "outer"}) {
    std::ofstream(folder / name).write(reinterpret_cast<const char*>(data.data()), sizeof(data));
  }
  std::filesystem::create_symlink(folder / "outer", folder / "inner/link");
  onnx::TensorProto& proto = stored_pair(onnx::TensorProto::FLOAT);
  set_external(proto, "weights", 4);
  EXPECT_THAT(output_values(), ElementsAre(2, 3));

  const auto refusal_for = [&](const std::string& location, int offset) {
    set_external(proto, location, offset);
    model.save(file);
    return refusal();
  };
  EXPECT_THAT(refusal_for("weights", 8), AllOf(HasSubstr("'constant0'"), HasSubstr("truncated")));
  EXPECT_THAT(refusal_for("absent", 0), HasSubstr("'absent': there is no such file"));
  for (const std::string& location : {(folder / "outer").string(), {"../outer"}, {"link"}}) {
    EXPECT_THAT(refusal_for(location, 0), HasSubstr("leads out of the folder"));
  }
  EXPECT_THAT(refusal_for("link", 0), HasSubstr("cp -rL"));
}

TEST_F(ModelFile, AMissingEmptyOrForeignFileIsRefused) {
  EXPECT_THAT(refusal(), HasSubstr("no such file"));
  std::ofstream(file).flush();
  EXPECT_THAT(refusal(), HasSubstr("not an ONNX model"));
  std::ofstream(file) << "{\"layers\": []}";
  EXPECT_THAT(refusal(), HasSubstr("not an ONNX"));
}

TEST_F(ModelFile, DamageGivesAnInputErrorOrAGraph) {
  auto x = model.conv(model.input({1, 2, 4, 4}), 2, 2, 1);
  x = model.node("MaxPool", {x}, {{"kernel_shape", Shape{2, 2}}});
  model.output(model.node("Softmax", {model.node("Reshape", {x, model.integers({2, -1})})}));
  const std::string bytes = model.proto().SerializeAsString();
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_NE(refusal_of_bytes(bytes.substr(0, at)), "") << "cut at byte " << at;
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(scramble(at));
    EXPECT_NO_THROW(refusal_of_bytes(damaged)) << "changed at byte " << at;
  }
}

TEST_F(ModelFile, UnknownOperatorsAreRefusedTogetherByNode) {
  const auto x = model.node("Fourier", {model.node("Warp", {model.input({2})})});
  EXPECT_THAT(
      refusal_of(model.node("Warp", {x})),
      AllOf(HasSubstr("Fourier: node 'Fourier0'"), HasSubstr("Warp: nodes 'Warp0', 'Warp1'")));
}

TEST_F(ModelFile, AnUnknownOperatorComesWithAWayRound) {
  auto x = model.node("NonZero", {model.input({2})});
  for (int i = 0; i < 5; ++i) x = model.node("Block", {x});
  EXPECT_THAT(refusal_of(x), AllOf(HasSubstr("'Block2' and 2 more"),
                                   HasSubstr("'NonZero0'; shapes cannot depend on values")));
}

TEST_F(ModelFile, AFunctionThatCallsItselfIsRefused) {
  onnx::FunctionProto& function = *model.proto().add_functions();
  function.set_name("Block");
  function.add_input("x");
  function.add_output("y");
  onnx::NodeProto& again = *function.add_node();
  again.set_op_type("Block");
  again.add_input("x");
  again.add_output("y");
  EXPECT_THAT(refusal_of(model.node("Block", {model.input({2})})), HasSubstr("calls itself"));
}

TEST_F(ModelFile, AnUnknownAttributeIsRefused) {
  EXPECT_THAT(refusal_of(model.node("Relu", {model.input({2})}, {{"leak", 0.5F}})),
              HasSubstr("node 'Relu0' (Relu): the attribute 'leak' is not supported"));
}

TEST_F(ModelFile, AnUnknownAttributeValueIsRefused) {
  EXPECT_THAT(refusal_of(model.node("Gelu", {model.input({2})}, {{"approximate", "fast"}})),
              HasSubstr("approximate = 'fast' is not supported; use one of none, tanh"));
}

TEST_F(ModelFile, ADynamicDimensionNeedsASize) {
  EXPECT_THAT(refusal_of(model.node("Relu", {model.input({-1, -1})})),
              HasSubstr("input 'input0': axis 1 has the dynamic size 'size1'"));
  EXPECT_THAT(refusal({{{"width", 4}}, {}}), HasSubstr("no input has a dynamic dimension called"));
  EXPECT_EQ(refusal({{{"size1", 4}}, {}}), "");
}

TEST_F(ModelFile, ATimeAxisIsNotTakenForTheBatch) {
  const auto x = model.input({-1, -1});
  auto& input = *model.proto().mutable_graph()->mutable_input(0);
  auto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
  shape.mutable_dim(0)->set_dim_param("SeqLen");
  shape.mutable_dim(1)->set_dim_param("batch");
  EXPECT_THAT(refusal_of(x), HasSubstr("axis 0 has the dynamic size 'SeqLen'"));
  EXPECT_EQ(refusal({{{"SeqLen", 4}}, {}}), "");
}

TEST_F(ModelFile, AMissingTensorIsNamed) {
  EXPECT_THAT(refusal_of(model.node("Add", {model.input({2}), "bias"})),
              HasSubstr("node 'Add0' (Add): the tensor 'bias' is missing"));
}

TEST_F(ModelFile, WrongChannelsAreNamed) {
  EXPECT_THAT(refusal_of(model.conv(model.input({1, 3, 4, 4}), 5, 2, 3)),
              HasSubstr("node 'Conv0' (Conv): its input has 3 channels, but its weights take 5"));
}

TEST_F(ModelFile, AnAbsurdSizeIsRefusedBeforeAnyAllocation) {
  const auto table = model.node("Add", {model.random({1 << 15, 1}), model.random({1 << 15})});
  EXPECT_THAT(refusal_of(table), HasSubstr("over 2^28 elements"));
}

TEST_F(ModelFile, TooManyAxesInputsNodesOrTermsAreRefused) {
  const auto fresh_input = [&] {
    model = test::OnnxBuilder(23);
    return model.input({1});
  };
  auto x = fresh_input();
  EXPECT_THAT(refusal_of(model.node("Reshape", {x, model.integers(Shape(40, 1))})),
              HasSubstr("at most 32"));
  x = fresh_input();
  EXPECT_THAT(refusal_of(model.node("Sum", std::vector(5000, x))), HasSubstr("over 4096 inputs"));
  x = fresh_input();
  const auto many = model.node("Expand", {model.integers({1}), model.integers({1 << 30})});
  EXPECT_THAT(refusal_of(model.node("Reshape", {x, many})), HasSubstr("over 2^24 numbers"));
  fresh_input();
  const auto ones = model.node("Expand", {model.integers({1}), model.integers({1 << 30})});
  EXPECT_THAT(refusal_of(model.node("ReduceSum", {ones})), HasSubstr("over 2^28 terms"));
  x = fresh_input();
  for (int depth = 0; depth <= 1 << 18; ++depth) model.proto().mutable_graph()->add_node();
  EXPECT_THAT(refusal_of(x), HasSubstr("over 262144 operations"));
}

TEST_F(ModelFile, EveryOperatorRefusesOrLowersInputsOfAnyRank) {
  for (const auto& entry : operators()) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{2}, Shape{2, 2, 2}, Shape{1, 0, 2, 2}}) {
      for (const std::size_t inputs : {0, 1, 2, 3}) {
        model = test::OnnxBuilder(23);
        EXPECT_NO_THROW(
            refusal_of(model.node(entry.first, std::vector(inputs, model.input(shape)))))
            << entry.first << " on " << inputs << " of " << to_string(shape);
      }
    }
  }
}

TEST_F(ModelFile, TheReferenceRefusesAWrongInput) {
  const Reference reference(load(model.node("Relu", {model.input({2})})));
  EXPECT_THROW(reference.run({}), InputError);
  EXPECT_THROW(reference.run({Tensor(DType::f32, {3})}), InputError);
  EXPECT_THROW(reference.run({Tensor(DType::u8, {2})}), InputError);
}

TEST(Manual, ListsEveryOperator) {
  std::stringstream page;
  page << std::ifstream(test::source_file("docs/models.md")).rdbuf();
  for (const auto& entry : operators()) {
    EXPECT_THAT(page.str(), HasSubstr("`" + entry.first.substr(entry.first.rfind('.') + 1) + "`"));
  }
}

}  // namespace
}  // namespace acim::graph
