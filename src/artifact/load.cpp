#include <cmath>
#include <limits>
#include <unordered_map>

#include "acim/artifact/check.hpp"
#include "acim/artifact/file.hpp"
#include "acim/artifact/firmware_abi.h"
#include "acim/artifact/geometry.hpp"
#include "artifact/chip_files.hpp"
#include "artifact/format.hpp"
#include "artifact/tensor_file.hpp"

namespace acim::artifact {
namespace {

constexpr Index kMostPhases = 1 << 20;

constexpr Index kMostInt = std::numeric_limits<int>::max();

std::vector<JsonReader> items_at(const JsonReader& json, std::string_view key) {
  const std::optional<JsonReader> list = json.find(key);
  return list ? list->items() : std::vector<JsonReader>{};
}

/// These leave the value as it is where the key is absent.
void read(const JsonReader& json, std::string_view key, Index& value) {
  if (const auto found = json.find(key)) value = found->integer(-kMostIndex, kMostIndex);
}
void read(const JsonReader& json, std::string_view key, int& value) {
  if (const auto found = json.find(key))
    value = static_cast<int>(found->integer(-kMostInt, kMostInt));
}
void read(const JsonReader& json, std::string_view key, bool& value) {
  if (const auto found = json.find(key)) value = found->flag();
}
template <class Enum>
void read(const JsonReader& json, std::string_view key, Names names, Enum& value) {
  if (const auto found = json.find(key)) value = static_cast<Enum>(found->choose(names));
}

double read_number(const JsonReader& json) {
  if (!json.is_text()) return json.number();
  constexpr std::array<std::string_view, 3> kNames{"inf", "-inf", "nan"};
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return std::array{kInfinity, -kInfinity, std::nan("")}[json.choose(kNames)];
}

kernel::Affine read_affine(const JsonReader& json) {
  kernel::Affine affine{0, json["strides"].integers()};
  read(json, "offset", affine.offset);
  return affine;
}

Tensor read_values(const JsonReader& json, DType type, const Shape& shape) {
  const std::vector<JsonReader> items = json.items();
  if (std::ssize(items) != element_count(shape)) {
    json.refuse(fmt::format("there are {}, but the shape {} needs a flat list of {}", items.size(),
                            to_string(shape), element_count(shape)));
  }
  Tensor values(type, shape);
  for (Index position = 0; position < values.size(); ++position) {
    if (is_float(type)) {
      values.set(position, read_number(items[position]));
      continue;
    }
    with_type(type, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      if constexpr (Limits::is_integer) {
        values.values<T>()[position] =
            static_cast<T>(items[position].integer(Limits::min(), Limits::max()));
      }
    });
  }
  return values;
}

Blocking read_blocking(const JsonReader& json) {
  json.allow_keys(
      {"dataflow", "format", "rows", "columns", "depth", "dram_address", "sram_address"});
  Blocking blocking;
  read(json, "dataflow", config::kDataflowNames, blocking.dataflow);
  read(json, "format", config::kFormatNames, blocking.format);
  blocking.rows = json["rows"].integer(1, kMostIndex);
  blocking.columns = json["columns"].integer(1, kMostIndex);
  blocking.depth = json["depth"].integer(1, kMostIndex);
  if (const auto address = json.find("dram_address"))
    blocking.dram_address = address->integer(0, kMostIndex);
  if (const auto address = json.find("sram_address"))
    blocking.sram_address = address->integer(0, kMostIndex);
  return blocking;
}

class Dictionary {
 public:
  explicit Dictionary(std::string_view kind) : kind_(kind) {}

  void add(const std::string& name) { positions_.emplace(name, positions_.size()); }
  std::string define(const JsonReader& name) {
    if (contains(name.text())) name.refuse(fmt::format("another {} has this name", kind_));
    add(name.text());
    return name.text();
  }
  bool contains(const std::string& name) const { return positions_.contains(name); }
  int operator[](const JsonReader& name) const {
    if (!contains(name.text())) name.refuse(fmt::format("there is no {} '{}'", kind_, name.text()));
    return positions_.at(name.text());
  }

 private:
  std::string_view kind_;
  std::unordered_map<std::string, int> positions_;
};

class Reader {
 public:
  Reader(JsonReader root, std::filesystem::path file)
      : root_(std::move(root)), file_(std::move(file)) {}

  Program read_program(Weights weights) && {
    read_header();
    for (int node = 0; node < program_.chip.noc.terminals(); ++node)
      nodes_.add(program_.chip.noc.terminal_name(node));
    for (const JsonReader& json : root_["tensors"].items()) read_tensor(json);
    for (const JsonReader& name : root_["inputs"].items())
      program_.inputs.push_back(tensors_[name]);
    for (const JsonReader& name : root_["outputs"].items())
      program_.outputs.push_back(tensors_[name]);
    for (const JsonReader& json : items_at(root_, "layers")) {
      json.allow_keys({"name", "kind", "macs", "adc_floor"});
      program_.layers.push_back({layers_.define(json["name"]), json["kind"].text(),
                                 json["macs"].integer(0, Index{1} << 50)});
      if (const auto floor = json.find("adc_floor"))
        program_.layers.back().adc_floor = floor->number(0);
    }
    for (const JsonReader& json : items_at(root_, "before"))
      program_.before.push_back(read_conversion(json));
    for (const JsonReader& json : root_["tasks"].items()) program_.tasks.push_back(read_task(json));
    for (const JsonReader& json : items_at(root_, "after"))
      program_.after.push_back(read_conversion(json));
    for (const JsonReader& json : items_at(root_, "arrays")) {
      json.allow_keys({"tile", "slot"});
      program_.arrays.push_back({nodes_[json["tile"]]});
      read(json, "slot", program_.arrays.back().slot);
    }
    for (const JsonReader& json : items_at(root_, "residents")) {
      json.allow_keys({"node", "tensor", "address"});
      program_.residents.push_back(
          {nodes_[json["node"]], tensors_[json["tensor"]], json["address"].integer(0, kMostIndex)});
    }
    read_tensor_file(root_, file_.parent_path(), stored_, weights, program_);
    return std::move(program_);
  }

 private:
  void read_header() {
    if (!root_.is_object() || !root_.find("tasks"))
      root_.refuse("this is not an artifact: it has no \"tasks\"");
    if (const Index version = root_["format_version"].integer(1); version > kFormatVersion) {
      root_["format_version"].refuse(fmt::format(
          "{} is from a later acimsim; this one reads up to {}", version, kFormatVersion));
    }
    root_.allow_keys({"$schema",      "format", "format_version", "firmware_abi", "calibrated",
                      "levels_fit",   "batch",  "tensor_file",    "model_digest", "chip",
                      "files",        "inputs", "outputs",        "layers",       "tensors",
                      "before",       "tasks",  "after",          "arrays",       "residents",
                      "phase_samples"});
    if (const auto abi = root_.find("firmware_abi")) abi->integer(1, ACIM_PHASES_ABI_VERSION);
    if (const auto samples = root_.find("phase_samples"))
      program_.phase_samples = samples->integer(1, kMostInt);
    program_.chip = read_chip(root_, file_);
    if (const auto digest = root_.find("model_digest")) program_.model_digest = digest->text();
    read(root_, "calibrated", program_.calibrated);
    program_.levels_fit = false;
    read(root_, "levels_fit", program_.levels_fit);
    if (const auto batch = root_.find("batch")) program_.batch = batch->integer(1);
  }

  void read_tensor(const JsonReader& json) {
    json.allow_keys({"name", "type", "shape", "home", "scale", "zero_point", "top_code",
                     "token_elements", "multicast", "notice", "routing", "history", "values",
                     "file_offset", "checksum"});
    kernel::Declaration& tensor = program_.tensors.emplace_back();
    tensor.name = tensors_.define(json["name"]);
    tensor.shape = json["shape"].integers();
    const std::string type = json["type"].text();
    within(json.where(), [&] {
      tensor.type = parse_dtype(type);
      element_count(tensor.shape);
    });
    if (json.find("scale") || json.find("zero_point") || json.find("top_code")) {
      tensor.quantisation = {static_cast<float>(json["scale"].number())};
      read(json, "zero_point", tensor.quantisation->zero_point);
      if (const auto top = json.find("top_code"))
        tensor.quantisation->top = static_cast<int>(top->integer(1, UINT8_MAX));
    }
    if (const auto sum = json.find("checksum"); sum && !json.find("file_offset"))
      sum->refuse("only a tensor with a file_offset has this");
    if (const auto values = json.find("values")) {
      if (json.find("file_offset")) values->refuse("give these or a file_offset, not both");
      tensor.constant = std::make_shared<Tensor>(read_values(*values, tensor.type, tensor.shape));
    } else if (json.find("file_offset")) {
      stored_.emplace_back(static_cast<int>(program_.tensors.size()) - 1, json);
    }
    program_.flows.push_back(read_flow(json, tensor));
    read(json, "history", tensor.history);
  }

  static Flow read_flow(const JsonReader& json, const kernel::Declaration& tensor) {
    Flow flow;
    flow.home = tensor.constant || json.find("file_offset") ? Home::constant : Home::stream;
    read(json, "home", kHomes, flow.home);
    const bool flows = flow.home == Home::stream || flow.home == Home::dram;
    if (flows && !tensor.shape.empty()) flow.token_elements = tensor.shape.back();
    for (const std::string_view key :
         {"token_elements", "multicast", "notice", "routing", "history"}) {
      if (!flows && json.find(key)) json[key].refuse("only a stream has this");
    }
    read(json, "token_elements", flow.token_elements);
    read(json, "multicast", flow.multicast);
    read(json, "notice", kNotices, flow.notice);
    if (json.find("routing")) read(json, "routing", kRoutings, flow.routing.emplace());
    return flow;
  }

  kernel::Operand read_operand(const JsonReader& json) const {
    json.allow_keys({"tensor", "offset", "strides", "guards", "fill", "zero_point"});
    kernel::Operand operand;
    operand.tensor = tensors_[json["tensor"]];
    operand.address = read_affine(json);
    for (const JsonReader& guard : items_at(json, "guards")) {
      guard.allow_keys({"offset", "strides", "extent"});
      operand.guards.push_back({read_affine(guard), guard["extent"].integer(0, kMostIndex)});
    }
    if (const auto fill = json.find("fill")) operand.fill = read_number(*fill);
    read(json, "zero_point", operand.zero_point);
    return operand;
  }

  kernel::Operation read_operation(const JsonReader& json) const {
    kernel::Operation operation;
    operation.kernel = static_cast<kernel::Kernel>(json["kernel"].choose(kKernels));
    operation.loops = json["loops"].integers();
    if (const auto reduction = json.find("reduction")) operation.reduction = reduction->integers();
    if (json.find("reducer") && operation.kernel != kernel::Kernel::reduce)
      json["reducer"].refuse("only a reduce has this");
    read(json, "reducer", kReducers, operation.reducer);
    if (const auto type = json.find("float_sum"))
      operation.float_sum = within(type->where(), [&] { return parse_dtype(type->text()); });
    if (const auto lookup = json.find("lookup")) {
      if (operation.kernel != kernel::Kernel::gather) lookup->refuse("only a gather has this");
      lookup->allow_keys({"stride", "extent"});
      read(*lookup, "stride", operation.lookup.stride);
      read(*lookup, "extent", operation.lookup.extent);
    }
    for (const JsonReader& input : items_at(json, "inputs"))
      operation.inputs.push_back(read_operand(input));
    for (const JsonReader& operand : items_at(json, "operands"))
      operation.operands.push_back(read_operand(operand));
    for (const JsonReader& line : items_at(json, "expression")) {
      const std::string text = line.text();
      operation.expression.push_back(
          within(line.where(), [&] { return kernel::parse_line(text); }));
    }
    return operation;
  }

  kernel::Node read_conversion(const JsonReader& json) const {
    json.allow_keys({"name", "kernel", "loops", "reduction", "reducer", "lookup", "inputs",
                     "operands", "expression", "float_sum", "output"});
    return {json["name"].text(), read_operation(json), tensors_[json["output"]]};
  }

  Task read_task(const JsonReader& json) {
    json.allow_keys({"name",       "layer",      "node",        "engine", "kernel",   "loops",
                     "reduction",  "reducer",    "lookup",      "inputs", "operands", "expression",
                     "step_loops", "first_step", "step_stride", "output", "buffers",  "outbox",
                     "regions",    "blocking",   "float_sum",   "pacing", "step_run", "phase"});
    Task task;
    task.name = json["name"].text();
    task.node = nodes_[json["node"]];
    task.engine = static_cast<Engine>(json["engine"].choose(kEngines));
    task.operation = read_operation(json);
    task.step_loops =
        static_cast<int>(json["step_loops"].integer(0, std::ssize(task.operation.loops)));
    read(json, "first_step", task.first_step);
    read(json, "step_run", task.step_run);
    read(json, "step_stride", task.step_stride);
    if (const auto phase = json.find("phase"))
      task.phase = static_cast<int>(phase->integer(0, kMostPhases));
    within(json.where(), [&] { element_count(task.operation.loops); });
    read_output(json["output"], task);
    for (const JsonReader& buffer : items_at(json, "buffers"))
      task.buffers.push_back(read_buffer(buffer));
    for (const JsonReader& region : items_at(json, "regions"))
      task.regions.push_back(read_region(region));
    if (const auto blocking = json.find("blocking")) task.blocking = read_blocking(*blocking);
    read_layer(json, task);
    if (const auto outbox = json.find("outbox")) {
      outbox->allow_keys({"steps", "address"});
      task.outbox = {(*outbox)["steps"].integer(1, kMostIndex),
                     (*outbox)["address"].integer(0, kMostIndex)};
    }
    if (const auto pacing = json.find("pacing")) {
      pacing->allow_keys({"wait_for_inputs", "reserve_outputs", "barrier", "delay_cycles"});
      read(*pacing, "wait_for_inputs", task.pacing.wait_for_inputs);
      read(*pacing, "reserve_outputs", task.pacing.reserve_outputs);
      read(*pacing, "barrier", task.pacing.barrier);
      read(*pacing, "delay_cycles", task.pacing.delay_cycles);
    }
    return task;
  }

  void read_output(const JsonReader& json, Task& task) const {
    task.output_pitch = results_per_step(task);
    if (json.is_text()) {
      task.output = tensors_[json];
      return;
    }
    json.allow_keys({"tensor", "offset", "pitch", "strides"});
    task.output = tensors_[json["tensor"]];
    read(json, "offset", task.output_offset);
    read(json, "pitch", task.output_pitch);
    if (const auto strides = json.find("strides")) {
      if (json.find("pitch")) strides->refuse("give these or a pitch, not both");
      task.output_strides = strides->integers();
      task.output_pitch = 0;
    }
  }

  /// A task that names no layer is one of its own.
  void read_layer(const JsonReader& json, Task& task) {
    if (const auto layer = json.find("layer")) {
      task.layer = layers_[*layer];
      return;
    }
    task.layer = static_cast<int>(program_.layers.size());
    const Index macs = within(json.where(), [&] { return count_macs(task); });
    const std::string_view kind = kKernels[static_cast<std::size_t>(task.operation.kernel)];
    program_.layers.push_back({layers_.define(json["name"]), std::string(kind), macs});
  }

  Index count_macs(const Task& task) const {
    if (task.operation.kernel != kernel::Kernel::matmul || task.step_stride < 1 ||
        task.step_run > task.step_stride)
      return 0;
    Index cells = 0;
    for (const Region& region : task.regions)
      cells += element_count(program_.tensors[region.weights].shape);
    if (task.regions.empty())
      cells = element_count({element_count(task.operation.reduction), results_per_step(task)});
    return element_count({cells, std::max<Index>(0, step_count(task))});
  }

  Buffer read_buffer(const JsonReader& json) const {
    json.allow_keys({"tensor", "window", "turns", "tokens", "address"});
    const int tensor = tensors_[json["tensor"]];
    Buffer buffer{tensor,
                  {0, program_.flows[tensor].token_elements},
                  json["tokens"].integer(1, kMostIndex),
                  json["address"].integer(0, kMostIndex)};
    if (const auto window = json.find("window")) {
      const std::vector<JsonReader> ends = window->items();
      if (ends.size() != 2)
        window->refuse("write the first element and the one past the last, as in [0, 64]");
      buffer.window = {ends[0].integer(0, kMostIndex), ends[1].integer(0, kMostIndex)};
    }
    if (const auto turns = json.find("turns")) {
      turns->allow_keys({"first", "run", "stride"});
      read(*turns, "first", buffer.turns.first);
      read(*turns, "run", buffer.turns.run);
      read(*turns, "stride", buffer.turns.stride);
    }
    return buffer;
  }

  Region read_region(const JsonReader& json) const {
    json.allow_keys(
        {"array", "row", "column", "weights", "used", "first_input", "first_output", "adc_range"});
    Region region;
    region.array = static_cast<int>(json["array"].integer(0, kMostInt));
    region.weights = tensors_[json["weights"]];
    read(json, "row", region.row);
    read(json, "column", region.column);
    read(json, "first_input", region.first_input);
    read(json, "first_output", region.first_output);
    if (const auto used = json.find("used")) region.used = tensors_[*used];
    if (const auto range = json.find("adc_range")) region.adc_range = range->number();
    return region;
  }

  JsonReader root_;
  std::filesystem::path file_;
  StoredTensors stored_;
  Dictionary tensors_{"tensor"};
  Dictionary layers_{"layer"};
  Dictionary nodes_{"node"};
  Program program_;
};

}  // namespace

Program load(const std::filesystem::path& file, Weights weights) {
  Program program = Reader(JsonReader::open(file), file).read_program(weights);
  within(file.string(), [&] { check(program); });
  return program;
}

}  // namespace acim::artifact
