#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors_writer.hpp"

#include <Eigen/Core>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace tinylm::test {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;

template <class Item>
std::string bytes_of(const std::vector<Item>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

/// A file put together without the writer.
std::string file_bytes(const std::string& header, const std::string& data = "") {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const char* name, const char* dtype, const std::string& shape, Index begin, Index end) {
  return message('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape, R"(],"data_offsets":[)", begin,
                 ',', end, "]}");
}

/// A file of one vector, whose header has an odd length.
template <class Item>
std::string vector_file(const char* name, const char* dtype, const std::vector<Item>& items) {
  std::string header = " {" + entry(name, dtype, message(items.size()), 0, items.size() * sizeof(Item)) + "}";
  if (header.size() % 2 == 0) header += ' ';
  return file_bytes(header, bytes_of(items));
}

Floats floats(const SafetensorsReader& file, std::string_view name) {
  REQUIRE(file.find(name) != nullptr);
  Floats values(file.find(name)->element_count());
  file.read_floats(*file.find(name), 0, values);
  return values;
}

TEST_CASE("safetensors: reads the reference library's file") {
  const SafetensorsReader file(fixture("reference.safetensors"));
  for (const char* name : {"float", "brain", "half"}) {
    CHECK(floats(file, name) == Floats{1, -2.5, 0, 0.15625, 384, -0x1p-20});
    CHECK(file.find(name)->shape == std::vector<Index>{2, 3});
  }
  CHECK(floats(file, "scalar") == Floats{7});
  CHECK(floats(file, "empty").empty());
  CHECK(file.metadata().at("note") == "月");
  CHECK(file.find("absent") == nullptr);

  std::vector<std::int8_t> two(2);
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(two));
  file.read_bytes(*file.find("bytes"), 1, bytes);
  CHECK(two == std::vector<std::int8_t>{0, 127});
  check_error<ShapeError>([&] { file.read_bytes(*file.find("bytes"), 2, bytes); }, {"'bytes' has 3 bytes"});
  check_error<FileError>([&] { floats(file, "bytes"); }, {"reference.safetensors", "'bytes'", "I8"});
}

TEST_CASE("safetensors: writes the reference library's header and data") {
  const SafetensorsReader reference(fixture("reference.safetensors"));
  std::vector<TensorToWrite> tensors;
  for (const StoredTensor& tensor : reference.tensors()) {
    const auto fill = [&](std::span<std::byte> bytes) { reference.read_bytes(tensor, 0, bytes); };
    tensors.insert(tensors.begin(), {tensor.name, tensor.dtype, tensor.shape, fill});
  }
  const ScratchFolder folder;
  AtomicFile file(folder.path / "copy");
  write_safetensors(file, tensors, {{"note", "月"}});
  file.commit();

  const std::string ours = contents(folder.path / "copy");
  const std::string theirs = contents(reference.path());
  const Index start = reference.tensors()[0].offset;
  CHECK(ours.substr(0, 8) == theirs.substr(0, 8));
  CHECK(nlohmann::json::parse(ours.substr(8, start - 8)) ==
        nlohmann::json::parse(theirs.substr(8, start - 8)));
  CHECK(ours.substr(start) == theirs.substr(start));

  AtomicFile bad(folder.path / "bad");
  check_error<ShapeError>([&] { write_safetensors(bad, {tensors[0], tensors[0]}); }, {"two", "'bytes'"});
  check_error<ShapeError>([&] { write_safetensors(bad, {{"w", "F32", {-1}, {}}}); }, {"'w'", "negative"});
}

TEST_CASE("safetensors: every finite F16 and BF16 value is read exactly") {
  const ScratchFolder folder;
  const auto check = [&]<class Half>(const char* dtype, Half) {
    std::vector<Half> stored;
    Floats expected;
    for (int bits = 0; bits < 65536; ++bits) {
      const auto half = Eigen::numext::bit_cast<Half>(static_cast<std::uint16_t>(bits));
      if (!is_finite(static_cast<float>(half))) continue;
      stored.push_back(half);
      expected.push_back(static_cast<float>(half));
    }
    const SafetensorsReader file(folder.write(dtype, vector_file("w", dtype, stored)));
    CHECK((bytes_of(floats(file, "w")) == bytes_of(expected)));
  };
  check("F16", Eigen::half());
  check("BF16", Eigen::bfloat16());
}

TEST_CASE("safetensors: threads read any ranges at once") {
  const ScratchFolder folder;
  Floats all(100'000);
  std::iota(all.begin(), all.end(), 0.0F);
  const SafetensorsReader file(folder.write("w", vector_file("w", "F32", all)));
  const auto read_ranges = [&](std::uint64_t seed) {
    Random random(seed);
    for (int i = 0; i < 20; ++i) {
      const Index first = random.below(std::ssize(all));
      Floats part(random.below(std::ssize(all) - first + 1));
      file.read_floats(file.tensors()[0], first, part);
      CHECK(std::equal(part.begin(), part.end(), all.begin() + first));
    }
  };
  const std::jthread first(read_ranges, 1), second(read_ranges, 2);
}

TEST_CASE("safetensors: a stored NaN or infinity is an error that names the tensor") {
  const ScratchFolder folder;
  const auto refused = [&](const char* dtype, auto bad) {
    std::vector<decltype(bad)> stored(40'001);
    stored[39'000] = bad;
    const SafetensorsReader file(folder.write("weights", vector_file("head", dtype, stored)));
    check_error<FileError>([&] { floats(file, "head"); }, {"weights", "'head'", "NaN", "element 39000"});
  };
  for (const std::uint32_t bad : {0x7F800000U, 0xFFC00000U}) refused("F32", bad);
  for (const std::uint16_t bad : {0xFC00, 0x7C01}) refused("F16", bad);
  for (const std::uint16_t bad : {0xFF80, 0x7FC0}) refused("BF16", bad);
}

TEST_CASE("safetensors: a damaged file is named, with the cause") {
  const ScratchFolder folder;
  const auto refused = [&](const std::string& bytes, std::string_view cause) {
    check_error<FileError>([&] { return SafetensorsReader(folder.write("weights", bytes)); },
                           {"weights", cause});
  };
  const std::string whole = contents(fixture("reference.safetensors"));
  for (std::size_t length = 0; length < whole.size(); ++length) refused(whole.substr(0, length), "truncated");
  refused(whole + "x", "extra bytes");
  refused("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer");
  refused("<!doctype html><title>404</title>", "HTML page");
  refused(bytes_of<std::uint64_t>({~0ULL}), "not a model file");
  refused(bytes_of<std::uint64_t>({99'999'999}), "truncated");

  const auto bad_header = [&](const std::string& entries, std::string_view cause) {
    refused(file_bytes("{" + entries + "}", "12345678"), cause);
  };
  const std::string first = entry("a", "F32", "1", 0, 4) + ",";
  bad_header(first + entry("b", "U8", "3", 5, 8), "a gap before 'b'");
  bad_header(first + entry("b", "U8", "5", 3, 8), "an overlap before 'b'");
  bad_header(first + entry("a", "F32", "1", 4, 8), "duplicate name \"a\"");
  bad_header(entry("a", "F32", "3", 0, 8), "needs 12 bytes");
  bad_header(entry("a", "F32", "2", 8, 0), "span -8");
  bad_header(entry("a", "F32", "4294967296,4294967296", 0, 8), "overflows");
  for (const char* size : {"2.0", "-2", "\"2\"", "18446744073709551615"})
    bad_header(entry("a", "F32", size, 0, 8), "not a size");
  bad_header(entry("a", "F31", "2", 0, 8), "'F31' is unknown");
  bad_header(entry("a", "F4", "3", 0, 8), "whole bytes");
  bad_header(R"("a":7)", "'dtype'");
  bad_header(R"("a":{"dtype":"U8","shape":[8]})", "'data_offsets'");
  bad_header(R"("a":{"dtype":"U8","shape":[8],"data_offsets":[8]})", "pair");
  bad_header(R"("__metadata__":{"step":3})", "strings");
  bad_header("\"a\":" + std::string(100'000, '['), "nested");
  refused(file_bytes("[]"), "not a JSON object");
  refused(file_bytes(std::string("{}\0\0", 4)), "NUL");
}

TEST_CASE("safetensors: null metadata and unknown fields are harmless") {
  const ScratchFolder folder;
  const std::string header =
      R"({"__metadata__":null,"a":{"dtype":"F32","shape":[],"data_offsets":[0,4],"a":1}})";
  CHECK(floats(SafetensorsReader(folder.write("w", file_bytes(header, bytes_of<float>({3})))), "a") ==
        Floats{3});
}

TEST_CASE("safetensors: a folder follows its index") {
  const ScratchFolder folder;
  const std::string left = vector_file<std::uint16_t>("a", "BF16", {0x3F80, 0xC020, 0x4780, 0x3080});
  folder.write("left.st", left);
  fs::create_symlink(folder.write("blob", vector_file<float>("b", "F32", {5})), folder.path / "right.st");
  folder.write("consolidated.safetensors", vector_file<float>("stray", "F32", {0}));
  const auto write_index = [&](const std::string& shard_of_a) {
    folder.write("model.safetensors.index.json", R"({"weight_map":{"b":"right.st","a":)" + shard_of_a + "}}");
  };
  const auto open = [&] { return SafetensorsFolder(folder.path); };
  write_index(R"("left.st")");

  const SafetensorsFolder weights = open();
  CHECK(weights.names() == std::vector<std::string>{"a", "b"});
  CHECK(floats(*weights.file_of("a"), "a") == Floats{1, -2.5, 65536, 0x1p-30});
  CHECK(floats(*weights.file_of("b"), "b") == Floats{5});
  CHECK(weights.file_of("stray") == nullptr);

  folder.write("left.st", left.substr(0, left.size() - 6));
  check_error<FileError>(open, {"left.st", "truncated"});
  check_error<FileError>([&] { floats(*weights.file_of("a"), "a"); }, {"left.st", "truncated"});
  fs::remove(folder.path / "left.st");
  check_error<FileError>(open, {"left.st", "No such file"});
  write_index(R"("right.st")");
  check_error<FileError>(open, {"right.st", "lacks tensor 'a'"});
  for (const char* name : {R"("../left.st")", R"("")", "3"}) {
    write_index(name);
    check_error<FileError>(open, {"index.json", "plain file name"});
  }
  folder.write("model.safetensors.index.json", "[]");
  check_error<FileError>(open, {"index.json", "weight_map"});

  folder.write("model.safetensors", vector_file<float>("single", "F32", {1}));
  CHECK(open().names() == std::vector<std::string>{"single"});
}

TEST_CASE("safetensors: a folder without them is refused") {
  const ScratchFolder folder;
  check_error<FileError>([&] { return SafetensorsFolder(folder.path / "absent"); },
                         {"absent", "No such file"});
  check_error<FileError>([&] { return SafetensorsFolder(folder.path); }, {"neither model.safetensors"});
  folder.write("pytorch_model.bin", "PK");
  check_error<FileError>([&] { return SafetensorsFolder(folder.path); },
                         {"pytorch_model.bin", "not supported"});
}

}  // namespace
}  // namespace tinylm::test
