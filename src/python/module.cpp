#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "acim/base/error.hpp"
#include "acim/config/io.hpp"
#include "python/analog_array.hpp"

namespace acim::python {
namespace {

namespace nb = nanobind;

using InputArray = nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>;
using OutputArray = nb::ndarray<nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Record = std::map<std::string, std::variant<Index, double>>;
using Texts = std::vector<std::string>;

/// The array's data as whichever of the variant's pointers suits its type.
template <class... Element>
void point_at(const auto& array, std::variant<Element*...>& pointer) {
  const auto take = [&]<class T>(T*) {
    if (array.dtype() != nb::dtype<T>()) return false;
    pointer = static_cast<T*>(array.data());
    return true;
  };
  if (!(take(static_cast<Element*>(nullptr)) || ...)) throw nb::type_error("unsupported dtype");
}

MatrixView view_of(const InputArray& array) {
  MatrixView view{{},
                  static_cast<Index>(array.shape(0)),
                  static_cast<Index>(array.shape(1)),
                  array.stride(0),
                  array.stride(1)};
  point_at(array, view.data);
  return view;
}

/// Lets Python handle Ctrl-C now and then, on the thread that it called from.
class SignalCheck {
 public:
  void operator()() {
    if (std::this_thread::get_id() != caller_ || Clock::now() < next_) return;
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    next_ = Clock::now() + kPeriod;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPeriod{100};

  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_ = Clock::now() + kPeriod;
};

/// The analog part of a chip.
struct AnalogChip {
  AnalogChip(const std::optional<std::string>& name, const Texts& texts) {
    std::vector<config::Setting> settings;
    for (const std::string& text : texts) settings.push_back(config::parse_setting(text, "set"));
    const config::Chip chip =
        config::load_chip(name.value_or(std::string(config::kDefaultChip)), settings);
    require(chip.analog_tiles() > 0, "chip: every tile of {} is digital, so it has no analog array",
            chip.name);
    analog = chip.analog;
    for (const config::LayerSetting& setting : chip.layers) unused.push_back(setting.key());
    for (const config::Setting& setting : settings) {
      if (!setting.key.starts_with(config::kLayersPrefix) && !config::is_analog_key(setting.key))
        unused.push_back(setting.key);
    }
  }

  config::AnalogConfig analog;
  Texts unused;  ///< the settings that are about the rest of the chip
};

void construct(AnalogArray* array, const InputArray& weights, const InputArray& calibration,
               const AnalogChip& chip, std::uint64_t seed, bool ideal,
               std::optional<Interval> input_range, std::optional<int> threads) {
  require(threads.value_or(1) >= 1 && threads.value_or(1) <= 1024, "threads must be 1 to 1024");
  const nb::gil_scoped_release unlock;
  new (array) AnalogArray(view_of(weights), view_of(calibration),
                          {chip.analog, {seed, ideal}, input_range, threads}, SignalCheck());
}

Index multiply_into(AnalogArray& array, const InputArray& inputs, const OutputArray& outputs) {
  ensure(outputs.shape(0) == inputs.shape(0) &&
             static_cast<Index>(outputs.shape(1)) == array.outputs(),
         "the outputs have the wrong shape");
  AnalogArray::Outputs data;
  point_at(outputs, data);
  const nb::gil_scoped_release unlock;
  return array.multiply(view_of(inputs), data, SignalCheck()).far_values;
}

Record activity_of(const AnalogArray& array) {
  const Usage usage = array.usage();
  return {{"clipped_inputs", usage.clipping.values},
          {"saturations", usage.activity.saturations},
          {"retry_rounds", usage.activity.retry_rounds},
          {"adc_range_used", usage.activity.range_used}};
}

Record firing_of(const AnalogArray& array) {
  const analog::FiringTime& time = array.firing_time();
  return {{"phases", Index{time.phases}},
          {"interval_cycles", time.interval},
          {"latency_cycles", time.latency}};
}

Record describe(const AnalogArray::Block& block, bool with_range) {
  const analog::Health& health = block.region->health();
  const analog::ProgrammingCost& cost = block.region->programming_cost();
  Record record{{"first_row", block.rows.first},
                {"rows", block.rows.size()},
                {"first_column", block.columns.first},
                {"columns", block.columns.size()},
                {"stuck_off_cells", health.stuck_off_cells},
                {"stuck_on_cells", health.stuck_on_cells},
                {"dead_rows", health.dead_rows},
                {"dead_columns", health.dead_columns},
                {"remapped_columns", health.remapped_columns},
                {"unverified_cells", health.unverified_cells},
                {"programming_pulses", cost.pulses},
                {"programming_time_s", cost.time_s},
                {"programming_energy_j", cost.energy_j}};
  if (with_range) record["adc_range"] = block.adc_range;
  return record;
}

std::vector<Record> blocks_of(const AnalogArray& array) {
  std::vector<Record> records;
  for (const AnalogArray::Block& block : array.blocks())
    records.push_back(describe(block, block.adc_range > 0));
  return records;
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    const nb::object type = nb::module_::import_("acimsim.errors").attr("InputError");
    PyErr_SetString(type.ptr(), error.what());
  }
}

void define_module(nb::module_& module) {
  nb::set_leak_warnings(false);  // a notebook may hold arrays until the very end
  nb::register_exception_translator(translate_error);
  module.attr("version") = ACIM_VERSION;
  module.def("preset_names", config::preset_names);

  nb::class_<AnalogChip>(module, "AnalogChip")
      .def(nb::init<const std::optional<std::string>&, const Texts&>(), nb::arg("name").none(),
           nb::arg("settings"))
      .def_ro("unused", &AnalogChip::unused);

  nb::class_<AnalogArray>(module, "Array")
      .def("__init__", construct, nb::arg("weights"), nb::arg("calib"), nb::arg("chip"),
           nb::arg("seed"), nb::arg("ideal"), nb::arg("input_range").none(),
           nb::arg("threads").none())
      .def("multiply", multiply_into, nb::arg("inputs"), nb::arg("outputs").noconvert())
      .def("activity", activity_of)
      .def("firing", firing_of)
      .def("blocks", blocks_of)
      .def("input_range", [](const AnalogArray& array) { return array.input_scale().range(); })
      .def_prop_rw(
          "reads", [](const AnalogArray& array) { return array.reads.load(); },
          [](AnalogArray& array, Index reads) {
            require(reads >= 0, "reads cannot be negative");
            array.reads = reads;
          });
}

}  // namespace
}  // namespace acim::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it
NB_MODULE(_core, module) { acim::python::define_module(module); }
