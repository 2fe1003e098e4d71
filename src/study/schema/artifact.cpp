#include "study/schema/artifact.hpp"

#include "acim/artifact/firmware_abi.h"
#include "acim/base/tensor.hpp"
#include "acim/config/digital.hpp"
#include "artifact/format.hpp"
#include "study/schema/settings.hpp"

namespace acim::study::schema {
namespace {

constexpr bool kNeeded = Member::kRequired;

Json type_shape() {
  std::vector<std::string_view> names;
  for (int type = 0; type <= static_cast<int>(DType::e5m2); ++type)
    names.push_back(name_of(static_cast<DType>(type)));
  return choice(names);
}

Json any_number() {
  constexpr std::array<std::string_view, 3> kBeyondJson{"inf", "-inf", "nan"};
  return either({number(), choice(kBeyondJson)});
}

Json node_shape() {
  Json shape = text();
  shape["pattern"] = "^(tile_[0-9]+_[0-9]+|host|dram)$";
  return shape;
}

Json tensor_shape() {
  return record({
      {"name", text(), "", kNeeded},
      {"type", type_shape(), "", kNeeded},
      {"shape", list_of(integer(1)), "Of one sample", kNeeded},
      {"home", choice(artifact::kHomes), "By default a stream, or a constant if it has values"},
      {"scale", number(), "What one level stands for"},
      {"zero_point", integer(), "The level that stands for zero"},
      {"top_code", integer(1, 255), "The highest code, if that is below 255"},
      {"token_elements", integer(1), "The consecutive elements that travel together"},
      {"multicast", flag(), "One packet serves all nodes that keep the same window"},
      {"notice", choice(artifact::kNotices), "How a receiver learns that a token is whole"},
      {"routing", choice(artifact::kRoutings), "By default, the chip's"},
      {"history", integer(0), "How many elements of earlier samples can be read"},
      {"values", list_of(any_number()), "A constant's elements, as one flat list"},
      {"file_offset", integer(0), "Where a constant's bytes start in the tensor file"},
      {"checksum", integer(0), "Of those bytes"},
  });
}

Json operand_shape() {
  const Json guard = record({{"offset", integer()},
                             {"strides", list_of(integer()), "", kNeeded},
                             {"extent", integer(0), "", kNeeded}});
  return record({
      {"tensor", text(), "", kNeeded},
      {"offset", integer(), "In elements"},
      {"strides", list_of(integer()), "In elements, one for each loop", kNeeded},
      {"guards", list_of(guard), "Indices that must lie within their extents"},
      {"fill", any_number(), "What is read where a guard fails"},
      {"zero_point", integer(), "Subtracted from each element"},
  });
}

Json operation_with(std::vector<Member> members) {
  members.insert(
      members.begin(),
      {
          {"name", text(), "", kNeeded},
          {"kernel", choice(artifact::kKernels), "", kNeeded},
          {"loops", list_of(integer(1)), "The extents of the loops over results", kNeeded},
          {"reduction", list_of(integer(0)), "The extents of the loops within each result"},
          {"reducer", choice(artifact::kReducers), "Of a reduce"},
          {"float_sum", type_shape(), "The type in which a sum of floats is kept"},
          {"lookup", record({{"stride", integer()}, {"extent", integer()}}),
           "The table of a gather"},
          {"inputs", list_of(defined("operand")), "What the kernel reads"},
          {"operands", list_of(defined("operand")), "What the expression reads"},
          {"expression", list_of(text()), "Scalar functions that are applied to each result"},
      });
  return record(members);
}

Json buffer_shape() {
  return record({
      {"tensor", text(), "", kNeeded},
      {"window", list_of(integer(0), 2, 2),
       "The first element kept of a token, and one past the last"},
      {"turns", record({{"first", integer()}, {"run", integer(1)}, {"stride", integer(1)}}),
       "The tokens that are kept: a run from the first on, and again every stride"},
      {"tokens", integer(1), "How many it holds", kNeeded},
      {"address", integer(0), "In bytes", kNeeded},
  });
}

Json region_shape() {
  return record({
      {"array", integer(0), "A position in the list of arrays", kNeeded},
      {"row", integer(0)},
      {"column", integer(0)},
      {"weights", text(), "An int8 constant, [rows, columns]", kNeeded},
      {"used", text(), "A uint8 constant of that shape, zero for cells left empty"},
      {"first_input", integer(0), "The position of the reduction that its first row takes"},
      {"first_output", integer(0), "The result of a step that its first column adds to"},
      {"adc_range", number(0), "Absent until calibrated"},
  });
}

Json blocking_shape() {
  return record({
      {"dataflow", choice(config::kDataflowNames)},
      {"format", choice(config::kFormatNames)},
      {"rows", integer(1), "", kNeeded},
      {"columns", integer(1), "", kNeeded},
      {"depth", integer(1), "", kNeeded},
      {"dram_address", integer(0), "Of constant weights that lie in DRAM"},
      {"sram_address", integer(0), "Of constant weights that lie in SRAM"},
  });
}

Json task_shape() {
  const Json output = record({{"tensor", text(), "", kNeeded},
                              {"offset", integer(0)},
                              {"pitch", integer(0)},
                              {"strides", list_of(integer(0))}});
  const Json outbox =
      record({{"steps", integer(1), "", kNeeded}, {"address", integer(0), "", kNeeded}});
  const Json pacing = record({{"wait_for_inputs", flag()},
                              {"reserve_outputs", flag()},
                              {"barrier", flag()},
                              {"delay_cycles", integer(0)}});
  return operation_with({
      {"layer", text(), "By default, the task is a layer of its own"},
      {"node", node_shape(), "", kNeeded},
      {"engine", choice(artifact::kEngines), "", kNeeded},
      {"step_loops", integer(0), "How many of the first loops count steps", kNeeded},
      {"first_step", integer(0), "The first of the steps that this task takes"},
      {"step_run", integer(1), "How many neighbouring steps it takes"},
      {"step_stride", integer(1), "It takes a run of steps in every so many"},
      {"phase", integer(0), "Its turn on its node"},
      {"output", either({text(), output}), "", kNeeded},
      {"buffers", list_of(buffer_shape()), "One for each stream that it reads"},
      {"outbox", outbox, "Where results wait that go to another node"},
      {"regions", list_of(region_shape()), "The weights of an ace task"},
      {"blocking", blocking_shape(), "How a systolic task cuts its product into blocks"},
      {"pacing", pacing, "Rules that a program may break, to see what the checkers say"},
  });
}

}  // namespace

Json artifact_shape(Json& definitions) {
  const Json chip = chip_shape(definitions);
  definitions["chip"] = chip;
  definitions["operand"] = operand_shape();
  definitions["conversion"] = operation_with({{"output", text(), "", kNeeded}});
  const Json layer = record({{"name", text(), "", kNeeded},
                             {"kind", text(), "", kNeeded},
                             {"macs", integer(0), "For one sample", kNeeded},
                             {"adc_floor", number(0), "g_min in cell levels"}});
  const Json site = record({{"tile", node_shape(), "", kNeeded}, {"slot", integer(0)}});
  const Json resident = record({{"node", node_shape(), "", kNeeded},
                                {"tensor", text(), "", kNeeded},
                                {"address", integer(0), "", kNeeded}});
  return record({
      {"$schema", text()},
      {"format", text()},
      {"format_version", integer(1, artifact::kFormatVersion), "", kNeeded},
      {"firmware_abi", integer(1, ACIM_PHASES_ABI_VERSION)},
      {"phase_samples", integer(1),
       "The most samples that a node takes through one phase before the next"},
      {"calibrated", flag(), "False if its scales are placeholders, good for timing alone"},
      {"levels_fit", flag(),
       "True if arrays are given levels within their precision; otherwise they round 8-bit ones"},
      {"batch", integer(1), "The inferences in a sample; by default, 1"},
      {"tensor_file", text(), "Holds the larger constants"},
      {"chip", either({text(), defined("chip")}), "A preset, a file or a description", kNeeded},
      {"files",
       object_of(either(
           {record({{"text", text(), "", kNeeded}}), record({{"hex", text(), "", kNeeded}})})),
       "The device and firmware files that the chip names, by the key of each one's parameter"},
      {"model_digest", text(), "Of the ONNX files that it was compiled from"},
      {"inputs", list_of(text(), 1), "The model's own, which are host tensors", kNeeded},
      {"outputs", list_of(text(), 1), "The model's own, which are host tensors", kNeeded},
      {"layers", list_of(layer), "The rows of the reports"},
      {"tensors", list_of(tensor_shape()), "", kNeeded},
      {"before", list_of(defined("conversion")), "What the host computes before the chip"},
      {"tasks", list_of(task_shape(), 1), "", kNeeded},
      {"after", list_of(defined("conversion")), "What the host computes after the chip"},
      {"arrays", list_of(site), "Where each physical array lies"},
      {"residents", list_of(resident), "The constants in each node's SRAM"},
  });
}

}  // namespace acim::study::schema
