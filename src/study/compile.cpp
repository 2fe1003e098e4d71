#include "acim/artifact/file.hpp"
#include "acim/study/study.hpp"
#include "study/result_folder.hpp"
#include "study/tabulate.hpp"
#include "study/threads.hpp"
#include "study/workload.hpp"

namespace acim::study {

artifact::Program compile(const CompileRequest& request) {
  require(!is_artifact(request.model), "'{}' is not an ONNX model; an artifact is ready to run",
          request.model.string());
  artifact::Program program;
  with_threads(request.threads, [&] {
    Notes notes;
    Workload workload(request, notes);
    program = workload.build();
    workload.calibrate_converters(program);
    if (!program.calibrated)
      notes.add("with no --calib, the artifact serves only --engine timing and estimate");
  });
  return program;
}

artifact::Program open_artifact(const CompileRequest& request) {
  require(is_artifact(request.model), "'{}' is not an artifact; make one with `acimsim compile`",
          request.model.string());
  Notes notes;
  return Workload(request, notes).build();
}

result::Result compile_to(const CompileRequest& request, const std::filesystem::path& file) {
  require(is_artifact(file), "'{}': an artifact's name must end in .json", file.string());
  require_replaceable_artifact(file);
  const artifact::Program program = compile(request);
  artifact::save(program, file);
  result::Result mapping;
  mapping.chip = program.chip;
  add_mapping(mapping, program);
  add_bounds(mapping, program);
  return mapping;
}

}  // namespace acim::study
