#include "acim/graph/files.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"

namespace acim::graph {
namespace {

/// Walks a message in its stored form, and skips every field that is not a message itself.
void find_locations(google::protobuf::io::CodedInputStream& stream,
                    const google::protobuf::Descriptor& message, std::set<std::string>& locations) {
  using Wire = google::protobuf::internal::WireFormatLite;
  while (const std::uint32_t tag = stream.ReadTag()) {
    const auto* field = message.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || field->message_type() == nullptr) {
      if (!Wire::SkipField(&stream, tag)) return;
      continue;
    }
    int length = 0;
    if (!stream.ReadVarintSizeAsInt(&length) || !stream.IncrementRecursionDepth()) return;
    const auto outer = stream.PushLimit(length);
    if (field->name() == "external_data") {
      onnx::StringStringEntryProto entry;
      if (entry.ParseFromCodedStream(&stream) && entry.key() == "location")
        locations.insert(entry.value());
    } else {
      find_locations(stream, *field->message_type(), locations);
    }
    stream.PopLimit(outer);
    stream.DecrementRecursionDepth();
  }
}

}  // namespace

std::vector<std::filesystem::path> files_of_model(const std::filesystem::path& model) {
  std::set<std::string> locations;
  const InputFile file(model);
  const google::protobuf::LogSilencer quiet;
  google::protobuf::io::FileInputStream bytes(file.descriptor());
  google::protobuf::io::CodedInputStream stream(&bytes);
  find_locations(stream, *onnx::ModelProto::descriptor(), locations);

  std::vector<std::filesystem::path> files{model};
  for (const std::string& location : locations) {
    try {
      std::filesystem::path data = file_inside(model.parent_path(), location);
      std::error_code unreadable;
      if (std::filesystem::is_regular_file(data, unreadable)) files.push_back(std::move(data));
    } catch (const InputError&) {
      continue;  // the importer names the tensor too
    }
  }
  return files;
}

}  // namespace acim::graph
