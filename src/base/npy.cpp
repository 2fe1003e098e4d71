#include "acim/base/npy.hpp"

#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <mutex>
#include <utility>

#include "acim/base/narrow_float.hpp"
#include "acim/base/text.hpp"

namespace acim {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie");
static_assert(sizeof(long double) == 16);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Index kMostHeaderBytes = 1 << 16;
constexpr std::size_t kMostAxes = 64;
constexpr Index kFortranBlockBytes = 1 << 25;

void decode_half(std::span<const std::byte> bytes, Tensor& tensor) {
  widen(bytes.data(), DType::f16, tensor.values<float>());
}

template <class Stored, class Loaded>
void decode(std::span<const std::byte> bytes, Tensor& tensor) {
  const std::byte* next = bytes.data();
  for (Loaded& value : tensor.values<Loaded>()) {
    Stored stored;
    std::memcpy(&stored, next, sizeof(stored));
    next += sizeof(stored);
    if constexpr (std::is_same_v<Stored, std::uint64_t>) {
      require(stored >> 63 == 0, "it holds {}, which is beyond the range of int64", stored);
    }
    value = static_cast<Loaded>(stored);
  }
}

struct Encoding {
  std::string_view code;
  DType type;
  void (*decode)(std::span<const std::byte>, Tensor&);  ///< null if stored as the tensor has it

  Index bytes() const { return code.size() == 2 ? code[1] - '0' : 16; }
};

constexpr std::array<Encoding, 13> kEncodings{{
    {"u1", DType::u8, nullptr},
    {"i1", DType::i8, nullptr},
    {"i4", DType::i32, nullptr},
    {"i8", DType::i64, nullptr},
    {"f4", DType::f32, nullptr},
    {"b1", DType::u8, nullptr},
    {"u2", DType::i32, decode<std::uint16_t, std::int32_t>},
    {"i2", DType::i32, decode<std::int16_t, std::int32_t>},
    {"u4", DType::i64, decode<std::uint32_t, std::int64_t>},
    {"u8", DType::i64, decode<std::uint64_t, std::int64_t>},
    {"f2", DType::f32, decode_half},
    {"f8", DType::f32, decode<double, float>},
    {"f16", DType::f32, decode<long double, float>},  // as in NumPy, this machine's own
}};

struct Header {
  const Encoding* encoding = nullptr;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  Index data_offset = 0;
};

/// What follows `key` in the header's Python dictionary.
std::string_view entry(std::string_view dictionary, std::string_view key) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  require(colon != std::string_view::npos, "the header has no '{}'; save it again with numpy.save",
          key);
  return trimmed(dictionary.substr(colon + 1));
}

Header parse_dictionary(std::string_view dictionary) {
  Header header;
  const std::string_view quoted = entry(dictionary, "descr");
  const std::string_view descr = quoted.substr(0, quoted.find_first_of("'\"", 1));
  const auto* found = std::ranges::find(
      kEncodings, descr.substr(std::min<std::size_t>(2, descr.size())), &Encoding::code);
  require(found != kEncodings.end(),
          "its elements ({}) are not real numbers; save it with .astype('float32')",
          quoted.substr(0, quoted.find(',')));
  header.encoding = found;
  header.big_endian = descr[1] == '>';
  header.fortran_order = entry(dictionary, "fortran_order").starts_with("True");
  const std::string_view tuple = entry(dictionary, "shape");
  require(tuple.starts_with('('), "the header's shape is damaged; save it again with numpy.save");
  for (std::string& extent : split(tuple.substr(1, tuple.find(')') - 1), ',')) {
    if (extent.empty()) continue;
    if (extent.ends_with('L')) extent.pop_back();  // Python 2 wrote many public data sets
    require(header.shape.size() < kMostAxes, "it has more than {} axes", kMostAxes);
    header.shape.push_back(parse_integer(extent, 0, Index{1} << 40));
  }
  return header;
}

Header read_header(const InputFile& file) {
  std::string start(std::min(file.size(), kMostHeaderBytes), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  require(!start.empty(), "the file is empty; write it with numpy.save");
  require(start.starts_with(kMagic), "not a NumPy array file; write it with numpy.save");
  require(start.size() >= 12, "the file is truncated inside its header");
  const std::size_t length_bytes = start[6] == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  const std::size_t end = 8 + length_bytes + length;
  require(end <= start.size(), "the file is truncated inside its header");
  Header header = parse_dictionary(std::string_view(start).substr(8 + length_bytes, length));
  header.data_offset = static_cast<Index>(end);
  const Index needed = element_count(header.shape) * header.encoding->bytes();
  require(file.size() - header.data_offset >= needed,
          "the file is truncated: the shape {} needs {} bytes, and it has {}",
          to_string(header.shape), needed, file.size() - header.data_offset);
  return header;
}

fs::path folder_with_room(const std::string& archive, std::uint64_t bytes) {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  if (error || bytes > fs::space(folder, error).available) {
    fail_on_file(fmt::format(
        "{}: its array unpacks to {} MiB, and the temporary folder is missing or has less room; "
        "set TMPDIR to a larger one, or save the array with numpy.save",
        archive, bytes >> 20));
  }
  return folder;
}

/// Unpacks one array to a nameless temporary file, from which rows stream as from any other.
std::unique_ptr<InputFile> unpack(const std::string& file, const std::string& wanted) {
  const InputFile readable(file);
  const int descriptor = dup(readable.descriptor());  // an archive that opens closes it
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_fdopen(descriptor, 0, nullptr),
                                                         zip_discard);
  if (!archive) close(descriptor);
  require(archive != nullptr, "{}: truncated, or not written by numpy.savez", file);
  std::vector<std::string> names;
  for (Index i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* name = zip_get_name(archive.get(), i, 0);
    names.push_back(fs::path(name == nullptr ? "" : name).replace_extension().string());
  }
  require(!names.empty(), "{}: it holds no array", file);
  require(!wanted.empty() || names.size() == 1, "{}: it holds {}; pick one, as in {}:{}", file,
          join(names), file, names.front());
  const auto found = wanted.empty() ? names.begin() : std::ranges::find(names, wanted);
  require(found != names.end(), "{}: it has no array '{}'; {}", file, wanted,
          suggest(wanted, names));
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen_index(archive.get(), found - names.begin(), 0), zip_fclose);
  require(member != nullptr, "{}: {}", file, zip_strerror(archive.get()));
  zip_stat_t stated;
  zip_stat_init(&stated);
  zip_stat_index(archive.get(), found - names.begin(), 0, &stated);
  OutputFile unpacked(folder_with_room(file, stated.size) / "acimsim.npy");
  std::vector<std::byte> block(1 << 20);
  while (const Index count = zip_fread(member.get(), block.data(), block.size())) {
    readable.require_unchanged();
    require(count > 0, "{}: {}", file, zip_file_strerror(member.get()));
    require(std::cmp_less_equal(count, stated.size),
            "{}: damaged: its array is longer than it says", file);
    stated.size -= count;
    unpacked.append(std::span(block).first(count));
  }
  return std::make_unique<InputFile>(unpacked.draft(), Reading::output);
}

std::unique_ptr<InputFile> open_array(const std::string& name) {
  const std::string lowered = lower_case(name);
  if (lowered.ends_with(".npz")) return unpack(name, "");
  const std::size_t suffix = lowered.rfind(".npz:");
  if (suffix == std::string::npos) return std::make_unique<InputFile>(name);
  return unpack(name.substr(0, suffix + 4), name.substr(suffix + 5));
}

std::string make_header(DType type, const Shape& shape, std::size_t least_bytes = 0) {
  std::string extents;
  for (const Index extent : shape) extents += fmt::format("{}, ", extent);
  std::string text =
      fmt::format("{}\x01{}..{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", kMagic,
                  '\0', std::ranges::find(kEncodings, type, &Encoding::type)->code, extents);
  text.resize(std::max<std::size_t>(least_bytes, round_up(std::ssize(text) + 1, 64)), ' ');
  text.back() = '\n';
  const auto length = static_cast<std::uint16_t>(text.size() - 10);
  std::memcpy(&text[8], &length, sizeof(length));
  return text;
}

}  // namespace

struct NpyReader::Source {
  std::string name;
  std::unique_ptr<InputFile> file;
  Header header;
  Index row_elements = 1;

  // In Fortran order each row is spread over the whole file, so a block of rows is read at a time.
  mutable std::mutex block_mutex;
  mutable Range block_rows;
  mutable std::vector<std::byte> block;

  void read(Range rows, std::span<std::byte> bytes) const {
    const Index row_bytes = row_elements * header.encoding->bytes();
    if (!header.fortran_order || header.shape.size() < 2) {
      file->read_at(header.data_offset + rows.first * row_bytes, bytes);
      return;
    }
    const std::scoped_lock lock(block_mutex);
    if (!block_rows.contains(rows)) {
      const Index most = std::max<Index>(1, kFortranBlockBytes / row_bytes);
      const Index first = rows.first / most * most;
      load_block({first, std::clamp(first + most, rows.end, header.shape.front())});
    }
    std::ranges::copy_n(&block[(rows.first - block_rows.first) * row_bytes], std::ssize(bytes),
                        bytes.begin());
  }

  void load_block(Range rows) const {
    const Index size = header.encoding->bytes();
    const Shape strides = dense_strides(header.shape);
    block_rows = {};
    block.resize(rows.size() * row_elements * size);
    std::vector<std::byte> run(rows.size() * size);
    for (Index stored = 0; stored < row_elements; ++stored) {
      Index position = 0;
      for (Index axis = 1, rest = stored; rest > 0; rest /= header.shape[axis++]) {
        position += rest % header.shape[axis] * strides[axis];
      }
      file->read_at(header.data_offset + (stored * header.shape.front() + rows.first) * size, run);
      for (Index row = 0; row < rows.size(); ++row) {
        std::memcpy(&block[(row * row_elements + position) * size], &run[row * size], size);
      }
    }
    block_rows = rows;
  }
};

NpyReader::NpyReader(const fs::path& file) {
  const auto source = std::make_shared<Source>();
  source->name = file.string();
  source->file = open_array(source->name);
  source->header = within(source->name, [&] { return read_header(*source->file); });
  const Shape& whole = source->header.shape;
  if (!whole.empty()) {
    source->row_elements =
        within(source->name, [&] { return element_count(Shape(whole.begin() + 1, whole.end())); });
  }
  source_ = source;
}

const std::string& NpyReader::name() const { return source_->name; }
DType NpyReader::type() const { return source_->header.encoding->type; }
const Shape& NpyReader::shape() const { return source_->header.shape; }

Tensor NpyReader::read(Range wanted) const {
  ensure(Range{0, rows()}.contains(wanted), "rows are read beyond the end of an array");
  Shape part = shape();
  if (!part.empty()) part.front() = wanted.size();
  Tensor tensor(type(), part);
  if (tensor.size() == 0) return tensor;
  const Encoding& encoding = *source_->header.encoding;
  const bool direct = encoding.decode == nullptr;
  std::vector<std::byte> stored(direct ? 0 : tensor.size() * encoding.bytes());
  const std::span<std::byte> bytes = direct ? tensor.bytes() : std::span(stored);
  source_->read(wanted, bytes);
  if (source_->header.big_endian) {
    for (auto element = bytes.begin(); element != bytes.end(); element += encoding.bytes()) {
      std::reverse(element, element + encoding.bytes());
    }
  }
  if (!direct) within(name(), [&] { encoding.decode(bytes, tensor); });
  return tensor;
}

Tensor read_npy(const fs::path& file) {
  const NpyReader reader(file);
  return reader.read({0, reader.rows()});
}

void write_npy(const fs::path& file, const Tensor& tensor) {
  OutputFile output(file);
  output.append(make_header(tensor.type(), tensor.shape()));
  output.append(tensor.bytes());
  output.commit();
}

NpyWriter::NpyWriter(const fs::path& file, DType type, Shape row_shape)
    : file_(file), type_(type), row_shape_(std::move(row_shape)) {
  file_.append(header(0));
}

/// Always as long as the header for the most rows, so that it can be rewritten in place.
std::string NpyWriter::header(Index rows) const {
  Shape shape = row_shape_;
  shape.insert(shape.begin(), std::numeric_limits<Index>::max());
  const std::size_t longest = make_header(type_, shape).size();
  shape.front() = rows;
  return make_header(type_, shape, longest);
}

void NpyWriter::append(const Tensor& rows) {
  ensure(rows.type() == type_ && rows.size() % std::max<Index>(1, element_count(row_shape_)) == 0,
         "rows must have the type and the size of their file's");
  file_.append(rows.bytes());
  elements_ += rows.size();
}

void NpyWriter::commit() {
  const std::string text = header(elements_ / std::max<Index>(1, element_count(row_shape_)));
  file_.write_at(0, std::as_bytes(std::span(text)));
  file_.commit();
}

}  // namespace acim
