#include "study/generate/setup.hpp"

#include "acim/compiler/decode.hpp"
#include "study/assignment.hpp"
#include "study/file_digests.hpp"
#include "study/generate/model.hpp"

namespace acim::study::generation {
namespace {

constexpr Index kDefaultPromptLength = 16;

const GenerateRequest& checked(const GenerateRequest& request) {
  const InputFile model(request.model);  // a wrong name is the first thing to be told of
  const bool has_values = computes_values(request.engine);
  const bool is_shape = is_artifact(request.model);
  require(request.tokens > 0 && request.prompt_length.value_or(1) > 0 &&
              request.batch.value_or(1) > 0 && request.chunk.value_or(1) > 0 &&
              request.samples.value_or(1) > 0 && request.simulated_steps.value_or(1) > 0 &&
              request.simulated_layers.value_or(2) > 1 && request.temperature.value_or(1) > 0,
          "each count and the temperature must be above 0, and --simulate-layers above 1");
  require(!is_shape || (!has_values && request.calib.empty() && request.inputs.empty()),
          "a shape has no weights, so it takes no data and gives no values; use --engine timing or "
          "estimate, without --calib and --inputs");
  require(!has_values || !request.prompt.empty() || !request.inputs.empty(),
          "this engine computes tokens, so it needs --prompt IDS.npy or --inputs X.npy; with no "
          "data, use --engine timing");
  require(!has_values || !request.calib.empty() || !request.inputs.empty(),
          "this engine computes tokens, so it needs --calib C.npy, with windows of token ids");
  require(has_values || !request.temperature,
          "--temperature needs an engine that computes tokens, such as cycle");
  require(!request.samples || (has_values && !request.inputs.empty()),
          "--samples counts the windows that give the perplexity, so it needs --inputs and an "
          "engine that computes tokens");
  require(!is_shape || (!request.target && request.dimensions.empty()),
          "--dim and accuracy targets need an ONNX model, not a shape");
  require(!request.target || request.engine != Engine::reference,
          "an accuracy target moves layers on a chip, and --engine reference has none");
  check_target(request);
  require(!has_values || !request.simulated_steps,
          "--simulate-steps needs --engine timing or estimate, since every token takes a step");
  require(is_shape || !request.simulated_layers,
          "--simulate-layers needs a model's shape; an ONNX model is simulated whole");
  require(!request.chunk || !has_values || request.engine == Engine::cycle,
          "--chunk changes only the prefill's time, which this engine does not give");
  return request;
}

std::optional<graph::DecoderShape> shape_of(const GenerateRequest& request, Notes& notes) {
  if (!is_artifact(request.model)) return std::nullopt;
  const graph::DecoderShape shape = graph::read_decoder_shape(request.model);
  notes.add("the model has " + describe(shape));
  return shape;
}

Index prompt_length_of(const GenerateRequest& request) {
  if (request.prompt_length) return *request.prompt_length;
  if (request.prompt.empty()) return kDefaultPromptLength;
  const Shape shape = within("--prompt", [&] { return NpyReader(request.prompt).shape(); });
  return shape.empty() ? 1 : shape.back();
}

CompileRequest with_model(const GenerateRequest& request,
                          const std::optional<graph::DecoderShape>& shape, Index prompt_length,
                          Notes& notes, std::string& digest) {
  const Index context = request.context.value_or(prompt_length + request.tokens - 1);
  CompileRequest made = static_cast<const CompileRequest&>(request);
  if (shape) {
    made.imported = std::make_shared<const graph::Graph>(build_from_shape(*shape));
    digest = digest_of(read_document(request.model));
  } else {
    digest = digest_of_model(request.model, [&] {
      made.imported =
          std::make_shared<const graph::Graph>(import_language_model(request, context, notes));
    });
  }
  made.model.clear();  // a shape's file would pass for an artifact
  return made;
}

}  // namespace

Setup::Setup(const GenerateRequest& asked, Notes& told)
    : request(checked(asked)),
      notes(told),
      shape(shape_of(request, notes)),
      prompt_length(prompt_length_of(request)),
      workload(with_model(request, shape, prompt_length, notes, model_digest), notes),
      sequence(compiler::sequence_of(model())),
      vocabulary(element_count(workload.outputs().front().shape) / sequence) {
  if (!request.inputs.empty()) open_windows();
  choose_context();
  open_prompts();
  if (inputs && has_values()) open_labels();
}

void Setup::open_windows() {
  workload.fall_back_on(inputs.emplace(request.inputs, workload.inputs(), "--inputs"));
  const std::string& name = workload.inputs().front().name;
  windows = read_text(match_files(request.inputs, {name}, "--inputs")[0], vocabulary, "--inputs");
  require(request.samples.value_or(0) <= std::ssize(windows),
          "--samples is {}, but the inputs hold only {}", request.samples.value_or(0),
          windows.size());
  if (!has_values()) notes.add("this engine computes no values, so it gives no perplexity");
}

/// The last new token is not fed back, so it takes no place.
void Setup::choose_context() {
  const Index needed = prompt_length + request.tokens - 1;
  context = request.context.value_or(inputs ? std::max(needed, sequence) : needed);
  require(context >= needed, "--context is {}, but a prompt of {} and {} new tokens need {}",
          context, prompt_length, request.tokens, needed);
  if (context > needed && !request.context)
    notes.add(fmt::format("the context is {} tokens, to hold a window of --inputs", context));
  if (shape || context <= sequence) return;
  require(!has_values(),
          "the run needs a context of {} tokens, but the model takes {}: lower --tokens, "
          "--prompt-length or --context, or give the model and its data a longer sequence",
          context, sequence);
  notes.add(
      fmt::format("the model is read with a sequence of {} tokens, and timed with a context of {}",
                  sequence, context));
}

void Setup::open_prompts() {
  const bool is_given = !request.prompt.empty();
  const Text rows = is_given ? read_text(request.prompt, vocabulary, "--prompt") : windows;
  batch = request.batch.value_or(is_given ? std::ssize(rows) : 1);
  if (!is_given && !has_values()) return;
  require(!is_given || rows.size() == 1 || batch <= std::ssize(rows),
          "--batch is {}, but --prompt has {} rows; give one, or one for each sequence", batch,
          rows.size());
  require(prompt_length <= std::ssize(rows.front()),
          "--prompt-length is {}, but the prompt has only {} tokens", prompt_length,
          rows.front().size());
  for (Index row = 0; row < batch; ++row) {
    prompts.push_back(rows[row % rows.size()]);
    prompts.back().resize(prompt_length);
  }
}

void Setup::open_labels() {
  const bool is_given = !request.labels.empty();
  labels = is_given ? read_text(request.labels, vocabulary, "--labels") : windows;
  require(labels.size() == windows.size() && std::ssize(labels.front()) == sequence,
          "--labels has {} rows of {}, but must have the next token for each of the {} rows of {} "
          "of --inputs",
          labels.size(), labels.front().size(), windows.size(), sequence);
  windows.resize(request.samples.value_or(std::ssize(windows)));
  labels.resize(windows.size());
  for (std::vector<Index>& row : labels) {
    if (!is_given) row.erase(row.begin());
    row.resize(std::min(std::ssize(row), context));
  }
}

}  // namespace acim::study::generation
