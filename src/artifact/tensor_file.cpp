#include "artifact/tensor_file.hpp"

#include "acim/artifact/geometry.hpp"
#include "acim/base/files.hpp"
#include "artifact/format.hpp"

namespace acim::artifact {
namespace {

/// For each tensor, whether it is nothing but the weights of regions.
std::vector<bool> find_array_weights(const Program& program) {
  std::vector<bool> found(program.tensors.size());
  const auto exclude = [&](const kernel::Operation& operation) {
    for (const int tensor : tensors_read(operation)) found[tensor] = false;
  };
  for (const Task& task : program.tasks) {
    for (const Region& region : task.regions) found[region.weights] = true;
  }
  for (const Task& task : program.tasks) exclude(task.operation);
  for (const kernel::Node& node : program.before) exclude(node.operation);
  for (const kernel::Node& node : program.after) exclude(node.operation);
  return found;
}

}  // namespace

const std::shared_ptr<const Tensor>& blank_weights() {
  static const auto blank = std::make_shared<const Tensor>(DType::i8, Shape{0});
  return blank;
}

void read_tensor_file(const JsonReader& root, const std::filesystem::path& folder,
                      const StoredTensors& stored, Weights weights, Program& program) {
  if (stored.empty()) return;
  const std::string name = root["tensor_file"].text();
  const InputFile file =
      within(root["tensor_file"].where(), [&] { return InputFile(file_inside(folder, name)); });
  const std::vector<bool> in_arrays = find_array_weights(program);
  for (const auto& [position, json] : stored) {
    kernel::Declaration& tensor = program.tensors[position];
    const Index offset = json["file_offset"].integer(0, kMostIndex);
    if (offset + element_count(tensor.shape) * size_of(tensor.type) > file.size()) {
      json.refuse(fmt::format(
          "its values lie beyond the end of {}, which is cut short or not this artifact's", name));
    }
    if (weights == Weights::blank && in_arrays[position] && tensor.type == DType::i8) {
      tensor.constant = blank_weights();
      continue;
    }
    auto values = std::make_shared<Tensor>(tensor.type, tensor.shape);
    file.read_at(offset, values->bytes());
    if (const auto sum = json.find("checksum");
        sum && sum->integer() != checksum(values->bytes())) {
      sum->refuse(fmt::format(
          "{} holds other values, so it is damaged or not this artifact's; compile again", name));
    }
    tensor.constant = std::move(values);
  }
}

}  // namespace acim::artifact
