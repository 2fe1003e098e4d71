#pragma once

#include <gmock/gmock.h>

#include "acim/base/csv.hpp"
#include "acim/base/files.hpp"
#include "acim/base/npy.hpp"
#include "support/files.hpp"
#include "support/onnx_builder.hpp"
#include "support/process.hpp"

namespace acim::sweep_test {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

inline auto says(const std::string& words, int code = 0) {
  return AllOf(HasSubstr(words), EndsWith("exit " + std::to_string(code)));
}

/// A small model with data, in a folder where the commands run.
class Sweep : public testing::Test {
 protected:
  Sweep() {
    save_model("model.onnx", 1);
    write_npy(folder_ / "x.npy", test::random_tensor({24, 2, 4, 4}, 5));
    Tensor labels(DType::i32, {24});
    for (int i = 0; i < 24; ++i) labels.values<std::int32_t>()[i] = i % 4;
    write_npy(folder_ / "y.npy", labels);
  }

  void save_model(const std::string& name, std::uint64_t seed) const {
    test::OnnxBuilder model(17, seed);
    const std::string pixels = model.node("Relu", {model.conv(model.input({1, 2, 4, 4}), 2, 8, 3)});
    model.output(model.dense(model.node("Flatten", {pixels}), 128, 4));
    model.save(folder_ / name);
  }

  /// Both streams, then the exit code. `$A` is the program.
  std::string shell(const std::string& command) const {
    return test::output_of("cd '" + (folder_ / "").string() + "'; A='" ACIM_PROGRAM "'; { " +
                           command + "; } 2>&1; printf 'exit %d' $?")
        .value_or("");
  }
  std::string sweep(const std::string& options, const std::string& out = "out") const {
    return shell("\"$A\" sweep model.onnx --chip tiny --samples 8 --out " + out + " " + options);
  }

  Texts column(const std::string& name, const std::string& out = "out") const {
    const std::vector<CsvLine> lines = split_csv(read_file(folder_ / out / "points.csv"));
    const Texts& header = lines.at(0).cells;
    const auto position = std::ranges::find(header, name) - header.begin();
    Texts cells;
    for (const CsvLine& line : std::span(lines).subspan(1))
      cells.push_back(line.cells.at(position));
    return cells;
  }
  std::vector<double> numbers(const std::string& name, const std::string& out = "out") const {
    std::vector<double> values;
    for (const std::string& cell : column(name, out)) values.push_back(std::stod(cell));
    return values;
  }

  test::ScratchFolder folder_;
};

}  // namespace acim::sweep_test
