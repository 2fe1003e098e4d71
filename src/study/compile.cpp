#include "acim/artifact/file.hpp"
#include "acim/base/job_files.hpp"
#include "acim/study/study.hpp"
#include "study/assignment.hpp"
#include "study/result_folder.hpp"
#include "study/tabulate.hpp"
#include "study/threads.hpp"
#include "study/workload.hpp"

namespace acim::study {
namespace {

artifact::Program compile_recording(const CompileRequest& request,
                                    std::optional<result::Assignment>& assignment) {
  require(!is_artifact(request.model), "'{}' is not an ONNX model; an artifact is ready to run",
          request.model.string());
  check_target(request);
  require(request.calib_labels.empty() || request.inputs.empty(),
          "a compilation reaches its target on --inputs, or on --calib with --calib-labels; give "
          "only one of them");
  artifact::Program program;
  with_threads(request.threads, [&] {
    Notes notes;
    Workload workload(request, notes);
    if (request.target) {
      std::optional<Dataset> inputs;
      if (!request.inputs.empty())
        workload.fall_back_on(inputs.emplace(request.inputs, workload.inputs(), "--inputs"));
      Assigned assigned =
          reach_target(request, workload, inputs ? &*inputs : nullptr, INT64_MAX, notes);
      program = std::move(assigned.program);
      assignment = std::move(assigned.record);
      return;
    }
    program = workload.build();
    workload.calibrate_converters(program);
    if (!program.calibrated)
      notes.add("with no --calib, the artifact serves only --engine timing and estimate");
  });
  return program;
}

}  // namespace

artifact::Program compile(const CompileRequest& request) {
  const JobFiles files;
  std::optional<result::Assignment> assignment;
  return compile_recording(request, assignment);
}

artifact::Program open_artifact(const CompileRequest& request) {
  require(is_artifact(request.model), "'{}' is not an artifact; make one with `acimsim compile`",
          request.model.string());
  const JobFiles files;
  Notes notes;
  return Workload(request, notes).build();
}

result::Result compile_to(const CompileRequest& request, const std::filesystem::path& file) {
  require(is_artifact(file), "'{}': an artifact's name must end in .json", file.string());
  require_replaceable_artifact(file);
  const JobFiles files;
  result::Result mapping;
  const artifact::Program program = compile_recording(request, mapping.assignment);
  artifact::save(program, file);
  mapping.chip = program.chip;
  add_mapping(mapping, program);
  add_bounds(mapping, program);
  return mapping;
}

}  // namespace acim::study
