#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "acim/artifact/file.hpp"
#include "acim/artifact/phases.hpp"
#include "acim/base/files.hpp"
#include "acim/base/signals.hpp"
#include "artifact/chip_files.hpp"
#include "artifact/format.hpp"

namespace acim::artifact {
namespace {

constexpr Index kMostInlineValues = 8;

template <class Enum>
std::string name_in(Names names, Enum value) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

/// JSON has no infinity, which is what pads a max-pool.
Json number(double value) {
  if (!std::isfinite(value)) return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
  return value == std::trunc(value) && std::abs(value) < 1e15 &&
                 !(value == 0 && std::signbit(value))
             ? Json(static_cast<Index>(value))
             : Json(value);
}

/// The file refers to tensors and layers by name, so each needs its own.
class UniqueNames {
 public:
  std::string take(const std::string& wanted) {
    std::string name = wanted;
    for (int copy = 2; !taken_.insert(name).second; ++copy)
      name = fmt::format("{}#{}", wanted, copy);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

class Writer {
 public:
  Writer(const Program& program, OutputFile& tensor_file)
      : program_(program), tensor_file_(tensor_file), tensor_names_(program.tensors.size()) {
    UniqueNames tensors;
    const auto name = [&](int tensor) {
      if (tensor_names_[tensor].empty())
        tensor_names_[tensor] = tensors.take(program.tensors[tensor].name);
    };
    // The model's own names first, which must stay as they are.
    for (const int tensor : program.inputs) name(tensor);
    for (const int tensor : program.outputs) name(tensor);
    for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) name(tensor);
    UniqueNames layers;
    for (const Layer& layer : program.layers) layer_names_.push_back(layers.take(layer.name));
    tensor_file_.append(kTensorFileMagic);
  }

  void add_program(Json& json) {
    json["inputs"] = list(program_.inputs, [&](int tensor) { return Json(tensor_names_[tensor]); });
    json["outputs"] =
        list(program_.outputs, [&](int tensor) { return Json(tensor_names_[tensor]); });
    json["layers"] = Json::array();
    for (std::size_t layer = 0; layer < layer_names_.size(); ++layer) {
      json["layers"].push_back({{"name", layer_names_[layer]},
                                {"kind", program_.layers[layer].kind},
                                {"macs", program_.layers[layer].macs}});
      if (const auto floor = program_.layers[layer].adc_floor)
        json["layers"].back()["adc_floor"] = *floor;
    }
    json["tensors"] = Json::array();
    for (std::size_t position = 0; position < tensor_names_.size(); ++position)
      json["tensors"].push_back(tensor(position));
    json["before"] =
        list(program_.before, [&](const kernel::Node& node) { return conversion(node); });
    json["tasks"] = list(program_.tasks, [&](const Task& entry) { return task(entry); });
    json["after"] =
        list(program_.after, [&](const kernel::Node& node) { return conversion(node); });
    json["arrays"] = list(program_.arrays, [&](const ArraySite& site) {
      return Json{{"tile", node(site.tile)}, {"slot", site.slot}};
    });
    json["residents"] = list(program_.residents, [&](const Resident& resident) {
      return Json{{"node", node(resident.node)},
                  {"tensor", tensor_names_[resident.tensor]},
                  {"address", resident.address}};
    });
  }

 private:
  static Json list(const auto& entries, auto&& convert) {
    Json json = Json::array();
    for (const auto& entry : entries) json.push_back(convert(entry));
    return json;
  }

  std::string node(int terminal) const { return program_.chip.noc.terminal_name(terminal); }

  Json tensor(std::size_t position) {
    const kernel::Declaration& declared = program_.tensors[position];
    const Flow& flow = program_.flows[position];
    Json json{{"name", tensor_names_[position]},
              {"type", std::string(name_of(declared.type))},
              {"shape", declared.shape},
              {"home", name_in(kHomes, flow.home)}};
    if (declared.quantisation) {
      json["scale"] = declared.quantisation->scale;
      json["zero_point"] = declared.quantisation->zero_point;
      if (declared.quantisation->top != UINT8_MAX) json["top_code"] = declared.quantisation->top;
    }
    if (flow.home == Home::stream || flow.home == Home::dram)
      json["token_elements"] = flow.token_elements;
    if (declared.history != 0) json["history"] = declared.history;
    if (!flow.multicast) json["multicast"] = false;
    if (flow.notice != Notice::counted) json["notice"] = name_in(kNotices, flow.notice);
    if (flow.routing) json["routing"] = name_in(kRoutings, *flow.routing);
    if (declared.constant) add_values(*declared.constant, json);
    return json;
  }

  void add_values(const Tensor& values, Json& json) {
    if (values.size() <= kMostInlineValues && values.type() != DType::i64) {
      for (Index position = 0; position < values.size(); ++position)
        json["values"].push_back(number(values.at(position)));
      return;
    }
    json["file_offset"] = file_size_;
    json["checksum"] = checksum(values.bytes());
    tensor_file_.append(values.bytes());
    file_size_ += std::ssize(values.bytes());
  }

  Json operand(const kernel::Operand& entry) const {
    Json json{{"tensor", tensor_names_[entry.tensor]},
              {"offset", entry.address.offset},
              {"strides", entry.address.strides}};
    for (const kernel::Guard& guard : entry.guards) {
      json["guards"].push_back({{"offset", guard.index.offset},
                                {"strides", guard.index.strides},
                                {"extent", guard.extent}});
    }
    if (entry.fill != 0) json["fill"] = number(entry.fill);
    if (entry.zero_point != 0) json["zero_point"] = entry.zero_point;
    return json;
  }

  void add_operation(const kernel::Operation& operation, Json& json) const {
    json["kernel"] = name_in(kKernels, operation.kernel);
    json["loops"] = operation.loops;
    if (!operation.reduction.empty()) json["reduction"] = operation.reduction;
    if (operation.kernel == kernel::Kernel::reduce)
      json["reducer"] = name_in(kReducers, operation.reducer);
    if (operation.kernel == kernel::Kernel::gather) {
      json["lookup"] = {{"stride", operation.lookup.stride}, {"extent", operation.lookup.extent}};
    }
    if (operation.float_sum != DType::f32)
      json["float_sum"] = std::string(name_of(operation.float_sum));
    for (const kernel::Operand& input : operation.inputs) json["inputs"].push_back(operand(input));
    for (const kernel::Operand& entry : operation.operands)
      json["operands"].push_back(operand(entry));
    for (const kernel::Line& line : operation.expression)
      json["expression"].push_back(to_string(line));
  }

  Json conversion(const kernel::Node& entry) const {
    Json json{{"name", entry.name}};
    add_operation(entry.operation, json);
    json["output"] = tensor_names_[entry.output];
    return json;
  }

  Json region(const Region& entry) const {
    Json json{{"array", entry.array},
              {"row", entry.row},
              {"column", entry.column},
              {"weights", tensor_names_[entry.weights]},
              {"first_input", entry.first_input},
              {"first_output", entry.first_output}};
    if (entry.used) json["used"] = tensor_names_[*entry.used];
    if (entry.adc_range) json["adc_range"] = *entry.adc_range;
    return json;
  }

  static Json blocking(const Blocking& entry) {
    Json json{{"dataflow", name_in(config::kDataflowNames, entry.dataflow)},
              {"format", name_in(config::kFormatNames, entry.format)},
              {"rows", entry.rows},
              {"columns", entry.columns},
              {"depth", entry.depth}};
    if (entry.dram_address) json["dram_address"] = *entry.dram_address;
    if (entry.sram_address) json["sram_address"] = *entry.sram_address;
    return json;
  }

  Json buffer(const Buffer& entry) const {
    Json json{{"tensor", tensor_names_[entry.tensor]},
              {"window", {entry.window.first, entry.window.end}},
              {"tokens", entry.tokens},
              {"address", entry.address}};
    if (const Turns& turns = entry.turns; !turns.takes_all())
      json["turns"] = {{"first", turns.first}, {"run", turns.run}, {"stride", turns.stride}};
    return json;
  }

  Json task(const Task& entry) const {
    Json json{{"name", entry.name},
              {"layer", layer_names_[entry.layer]},
              {"node", node(entry.node)},
              {"engine", name_in(kEngines, entry.engine)}};
    add_operation(entry.operation, json);
    json["step_loops"] = entry.step_loops;
    if (entry.first_step != 0) json["first_step"] = entry.first_step;
    if (entry.step_run != 1) json["step_run"] = entry.step_run;
    if (entry.step_stride != 1) json["step_stride"] = entry.step_stride;
    if (entry.phase != 0) json["phase"] = entry.phase;
    json["output"] = {{"tensor", tensor_names_[entry.output]}, {"offset", entry.output_offset}};
    if (entry.output_strides.empty()) {
      json["output"]["pitch"] = entry.output_pitch;
    } else {
      json["output"]["strides"] = entry.output_strides;
    }
    for (const Buffer& ring : entry.buffers) json["buffers"].push_back(buffer(ring));
    if (entry.outbox)
      json["outbox"] = {{"steps", entry.outbox->steps}, {"address", entry.outbox->address}};
    for (const Region& part : entry.regions) json["regions"].push_back(region(part));
    if (entry.blocking) json["blocking"] = blocking(*entry.blocking);
    const Pacing& pacing = entry.pacing;
    if (!pacing.wait_for_inputs) json["pacing"]["wait_for_inputs"] = false;
    if (!pacing.reserve_outputs) json["pacing"]["reserve_outputs"] = false;
    if (pacing.barrier) json["pacing"]["barrier"] = true;
    if (pacing.delay_cycles != 0) json["pacing"]["delay_cycles"] = pacing.delay_cycles;
    return json;
  }

  const Program& program_;
  OutputFile& tensor_file_;
  Index file_size_ = std::ssize(kTensorFileMagic);
  std::vector<std::string> tensor_names_;
  std::vector<std::string> layer_names_;
};

}  // namespace

std::filesystem::path tensor_file_of(std::filesystem::path file) { return file += ".tensors"; }

void save(const Program& program, const std::filesystem::path& file) {
  OutputFile tensor_file(tensor_file_of(file));
  Json json{{"format", "acimsim artifact"},
            {"format_version", kFormatVersion},
            {"firmware_abi", firmware_abi(program)},
            {"calibrated", program.calibrated},
            {"levels_fit", program.levels_fit},
            {"tensor_file", tensor_file_of(file).filename().string()}};
  if (!program.model_digest.empty()) json["model_digest"] = program.model_digest;
  write_chip(program.chip, json);
  if (program.batch > 1) json["batch"] = program.batch;
  if (program.phase_samples > 1) json["phase_samples"] = program.phase_samples;
  Writer(program, tensor_file).add_program(json);
  OutputFile json_file(file);
  json_file.append(format_json(json));
  const HeldSignals until_both_appear;
  tensor_file.commit();
  json_file.commit();
}

}  // namespace acim::artifact
