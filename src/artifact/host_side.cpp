#include "acim/artifact/host_side.hpp"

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
