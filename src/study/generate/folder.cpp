#include "study/generate/folder.hpp"

#include "acim/base/signals.hpp"
#include "study/generate/text.hpp"

namespace acim::study::generation {
namespace {

Ports logits_port(const std::optional<Shape>& logits) {
  if (!logits) return {};
  return {{"logits", DType::f32, {1, logits->front(), logits->back()}, nullptr, std::nullopt}};
}

}  // namespace

Folder::Folder(const std::filesystem::path& folder, const std::optional<Shape>& logits)
    : results_(folder, logits_port(logits), 1), tokens_(folder / "tokens.npy") {
  if (const std::filesystem::path earlier = folder / "result.json"; is_taken(earlier)) {
    const std::optional<JsonReader> generation = open_ours(earlier, "outputs").find("generation");
    has_earlier_tokens_ = generation && generation->find("tokens");
  }
  if (logits && !has_earlier_tokens_ && is_taken(tokens_)) refuse_to_replace(tokens_);
}

void Folder::commit(result::Result& result) {
  const HeldSignals until_whole;
  if (has_earlier_tokens_) std::filesystem::remove(tokens_);
  results_.commit(result);
  const std::optional<Text>& tokens = result.generation.value().tokens;
  if (tokens) write_npy(tokens_, to_tensor(*tokens, DType::i64));
}

}  // namespace acim::study::generation
