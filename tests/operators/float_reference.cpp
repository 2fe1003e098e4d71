#include <algorithm>
#include <iostream>

#include "acim/base/npy.hpp"
#include "acim/graph/graph.hpp"

namespace {

/// Runs a folder's model.onnx on NAME.npy for each input, and writes NAME.npy for each output.
void run_case(const std::filesystem::path& folder) {
  const acim::graph::Graph graph = acim::graph::import_onnx(folder / "model.onnx");
  const auto file_of = [&](int tensor) { return folder / (graph.tensors[tensor].name + ".npy"); };
  std::vector<acim::Tensor> inputs;
  for (const int tensor : graph.inputs) {
    inputs.push_back(acim::read_npy(file_of(tensor)).converted_to(graph.tensors[tensor].type));
  }
  const std::vector<acim::Tensor> outputs = acim::graph::Reference(graph).run(inputs);
  for (std::size_t at = 0; at < outputs.size(); ++at) {
    acim::write_npy(file_of(graph.outputs[at]), outputs[at]);
  }
}

}  // namespace

/// Takes one folder a line, and answers each with "done" or with the error.
int main() {
  for (std::string folder; std::getline(std::cin, folder);) {
    std::string answer = "done";
    try {
      run_case(folder);
    } catch (const std::exception& error) {
      answer = error.what();
      std::ranges::replace(answer, '\n', ' ');
    }
    std::cout << answer << '\n' << std::flush;
  }
}
