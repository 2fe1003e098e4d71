#include "study/sweep/estimates.hpp"

#include "acim/config/io.hpp"
#include "study/caveats.hpp"
#include "study/file_digests.hpp"
#include "study/pricing.hpp"
#include "study/tabulate.hpp"
#include "study/workload.hpp"

namespace acim::study::sweep {

Estimates::Prepared::Prepared(const artifact::Program& compiled, const result::Result& first)
    : program(compiled), estimator(program) {
  mapping.engine = first.engine;
  mapping.ideal = first.ideal;
  mapping.summary.samples = first.summary.samples;
  add_mapping(mapping, program);
}

result::Result Estimates::run(const RunRequest& request) {
  if (request.program != program_) {
    program_ = request.program;
    first_.reset();
    prepared_.reset();
  }
  if (!first_) return first_.emplace(study::run(request));
  if (!prepared_) prepared_.emplace(*program_, *first_);
  try {
    return repeat(request);
  } catch (const InputError&) {
    return study::run(request);  // so that a refusal's words do not depend on the order of points
  }
}

result::Result Estimates::repeat(const RunRequest& request) {
  Prepared& prepared = prepared_.value();
  artifact::Program& program = prepared.program;
  program.chip = program_->chip;
  config::apply_settings(program.chip, request.settings);
  check_chip_for(*program_, program.chip);
  require(!timing_needs_values(program), "the time depends on values");
  result::Result result = prepared.mapping;
  Notes notes;
  note_digital_settings(program, request.settings, /*has_values=*/false, notes);
  note_reloads(program, notes);
  result.notes = notes.all();
  result.seed = request.seed;
  record_chip(result, program.chip);
  add_area(result, program);
  add_measurement(result, program, prepared.estimator.run(program.chip, result.summary.samples));
  result.summary.launch_cycles.reset();
  return result;
}

}  // namespace acim::study::sweep
