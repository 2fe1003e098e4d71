#include "acim/artifact/host_side.hpp"

#include "acim/artifact/geometry.hpp"

namespace acim::artifact {

HostSide::HostSide(const Program& program)
    : program_(program),
      before_(program.tensors, program.before),
      after_(program.tensors, program.after) {}

void HostSide::prepare(std::vector<Tensor> inputs, std::vector<Tensor>& values) const {
  require(inputs.size() == program_.inputs.size(), "the program takes {} inputs, not {}",
          program_.inputs.size(), inputs.size());
  values.resize(program_.tensors.size());
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const kernel::Declaration& declared = program_.tensors[program_.inputs[position]];
    Tensor& input = inputs[position];
    if (input.type() != declared.type || input.size() != element_count(declared.shape)) {
      fail<InputError>("input '{}' must be {} {}, not {} {}", declared.name, name_of(declared.type),
                       to_string(declared.shape), name_of(input.type()), to_string(input.shape()));
    }
    values[program_.inputs[position]] = std::move(input);
  }
  before_.run(values);
}

void HostSide::drop_unneeded(std::vector<Tensor>& values) const {
  std::vector<bool> needed(values.size());
  for (const int tensor : program_.outputs) needed[tensor] = true;
  for (const kernel::Node& node : program_.after) {
    for (const int tensor : tensors_read(node.operation)) needed[tensor] = true;
  }
  for (std::size_t tensor = 0; tensor < values.size(); ++tensor) {
    if (!needed[tensor]) values[tensor] = {};
  }
}

std::vector<Tensor> HostSide::collect(std::vector<Tensor>& values) const {
  after_.run(values);
  std::vector<Tensor> outputs;
  for (const int tensor : program_.outputs) {
    outputs.push_back(values[tensor]);
    outputs.back().reshape(program_.tensors[tensor].shape);
  }
  return outputs;
}

}  // namespace acim::artifact
