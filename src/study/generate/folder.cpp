#include "study/generate/folder.hpp"

#include "acim/base/signals.hpp"
#include "acim/result/folder.hpp"
#include "study/generate/text.hpp"

namespace acim::study::generation {
namespace {

Ports logits_port(const std::optional<Shape>& logits) {
  if (!logits) return {};
  return {{"logits", DType::f32, {1, logits->front(), logits->back()}, nullptr, std::nullopt}};
}

}  // namespace

Folder::Folder(const std::filesystem::path& folder, const std::optional<Shape>& logits)
    : results_(folder, logits_port(logits), 1), tokens_(folder / result::kTokensName) {
  if (logits) results_.require_free(result::kTokensName);
}

void Folder::commit(result::Result& result) {
  std::optional<NpyWriter> writer;
  if (const std::optional<Text>& text = result.generation.value().tokens) {
    const Tensor tokens = to_tensor(*text, DType::i64);
    writer.emplace(tokens_, DType::i64, row_shape(tokens.shape())).append(tokens);
  }
  const HeldSignals until_whole;
  results_.commit(result);
  if (writer) writer->commit();
}

}  // namespace acim::study::generation
