#include "study/sweep/programs.hpp"

#include "acim/base/text.hpp"
#include "study/dimensions.hpp"

namespace acim::study::sweep {
namespace {

std::string late_settings_note(const std::vector<config::Setting>& settings) {
  std::vector<std::string> keys;
  keys.reserve(settings.size());
  for (const config::Setting& setting : settings) keys.push_back(setting.key);
  return fmt::format("one mapping serves all values of {}; --recompile maps each point for its own",
                     join(keys));
}

std::shared_ptr<const FloatOutputs> run_float_model(const Workload& workload, const Dataset& inputs,
                                                    const RunRequest& request) {
  const Index samples = inputs.first_samples(request.samples);
  std::optional<Labels> labels;
  if (!request.labels.empty())
    labels.emplace(request.labels, workload.outputs().at(0), inputs, samples);
  return std::make_shared<const FloatOutputs>(*workload.model(), inputs, samples,
                                              labels ? &*labels : nullptr);
}

}  // namespace

Compiled Programs::compile(Index point, Role last) {
  RunRequest request = space_.request_for(point);
  for (config::Setting& setting : space_.settings(point, Role::network, last))
    request.settings.push_back(std::move(setting));
  if (!with_accuracy_ && !request.inputs.empty()) request.calib.clear();
  try {
    Compiled compiled = build(point, request);
    const std::vector<config::Setting> late = space_.settings(point, Role::values, Role::time);
    if (last == Role::mapping && !is_artifact(request.model) && !late.empty())
      compiled.notes.push_back(late_settings_note(late));
    return compiled;
  } catch (const InputError& error) {
    return {nullptr, {}, nullptr, error.what()};
  }
}

Compiled Programs::build(Index point, RunRequest request) {
  const std::string source = space_.identity(point, Role::source);
  Notes notes;
  if (!is_artifact(request.model)) {
    const Model& model = model_.get(source, [&] {
      auto graph = std::make_shared<const graph::Graph>(import_sized(request, notes));
      return Model{std::move(graph), notes.all()};
    });
    request.imported = model.graph;
    for (const std::string& note : model.notes) notes.add(note);
  }
  Workload workload(request, notes);
  std::optional<Dataset> inputs;
  if (with_accuracy_)
    workload.fall_back_on(inputs.emplace(request.inputs, workload.inputs(), "--inputs"));
  auto program = std::make_shared<artifact::Program>(
      request.imported ? workload.map(quantise(point, workload, notes)) : workload.build());
  if (inputs && !request.ideal) workload.calibrate_converters(*program);
  Compiled compiled{std::move(program), notes.all(), nullptr, ""};
  if (inputs && request.imported) {
    compiled.float_outputs =
        float_outputs_.get(source, [&] { return run_float_model(workload, *inputs, request); });
  }
  return compiled;
}

const compiler::QuantisedGraph& Programs::quantise(Index point, Workload& workload, Notes& notes) {
  const std::string identity = space_.network_identity(point, workload.chip().digital_tiles() > 0);
  const Network& network = network_.get(identity, [&] {
    compiler::QuantisedGraph quantised = workload.quantise();
    return Network{std::move(quantised), notes.all()};
  });
  for (const std::string& note : network.notes) notes.add(note);
  return network.quantised;
}

}  // namespace acim::study::sweep
