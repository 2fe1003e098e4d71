#include <set>

#include "study/exact_chip.hpp"

namespace acim::study {
namespace {

using SharedCases = ExactChip;

TEST_F(SharedCases, GiveOnnxRuntimesValues) {
  SKIP_WITHOUT_SHARED();
  const std::set<std::string> on_their_own_grids{"activations_4bit", "weights_3bit", "binary"};
  const std::set<std::string> may_be_refused{"int64_input", "subgraph_shadows_name"};
  int cases = 0;
  for (const auto& entry : std::filesystem::directory_iterator(test::shared_file("cases/values"))) {
    const std::filesystem::path& folder = entry.path();
    const std::string name = folder.filename();
    request_.model = folder / "model.onnx";
    request_.chip = folder / "chip.json";
    request_.inputs.clear();
    for (int input = 0; exists(folder / fmt::format("x{}.npy", input)); ++input) {
      request_.inputs.push_back(folder / fmt::format("x{}.npy", input));
    }
    ++cases;
    try {
      run(request_);
    } catch (const InputError& error) {
      EXPECT_TRUE(may_be_refused.contains(name)) << name << ": " << error.what();
      continue;
    }
    EXPECT_LT(peak_error(read_npy(request_.out / "outputs.npy"), read_npy(folder / "expected.npy")),
              on_their_own_grids.contains(name) ? 0.01 : 0.06)
        << name;
  }
  EXPECT_GE(cases, 13);
}

}  // namespace
}  // namespace acim::study
