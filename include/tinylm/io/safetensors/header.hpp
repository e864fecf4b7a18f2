// The header of a safetensors file. The file is: the header's length in 8 bytes, the header (JSON that
// gives each tensor's type, shape and place), then the tensors, row-major and little-endian.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "tinylm/core/file.hpp"
#include "tinylm/io/json/fields.hpp"
#include "tinylm/io/json/file.hpp"

namespace tinylm {

static_assert(std::endian::native == std::endian::little, "safetensors data is read and written as it lies");

struct StoredTensor {
  std::string name;
  std::string dtype;  ///< "F32", "BF16", "I8" and so on.
  std::vector<Index> shape;
  Index offset = 0;  ///< In bytes from the start of the file.
  Index byte_count = 0;

  Index element_count() const {
    Index count = 1;
    for (const Index size : shape) count *= size;
    return count;
  }
};

namespace detail {

inline constexpr Index header_length_bytes = 8;
inline constexpr std::uint64_t longest_header = 100'000'000;
inline constexpr const char* metadata_key = "__metadata__";

inline Index dtype_bits(const std::string& dtype) {
  constexpr std::pair<std::string_view, Index> known[] = {
      {"F64", 64},        {"I64", 64},    {"U64", 64},    {"C64", 64},    {"F32", 32},    {"I32", 32},
      {"U32", 32},        {"F16", 16},    {"BF16", 16},   {"I16", 16},    {"U16", 16},    {"BOOL", 8},
      {"U8", 8},          {"I8", 8},      {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8},
      {"F8_E5M2FNUZ", 8}, {"F6_E2M3", 6}, {"F6_E3M2", 6}, {"F4", 4}};
  for (const auto& [name, bits] : known) {
    if (name == dtype) return bits;
  }
  throw ShapeError("its dtype '", dtype, "' is unknown");
}

/// The bytes that a tensor takes. Throws ShapeError, to which the caller adds the file and the tensor.
inline Index tensor_bytes(const std::string& dtype, std::span<const Index> shape) {
  Index bits = dtype_bits(dtype);
  for (const Index size : shape) {
    if (size < 0) throw ShapeError("its shape has the negative size ", size);
    if (size > 0 && bits > std::numeric_limits<Index>::max() / size) throw ShapeError("its shape overflows");
    bits *= size;
  }
  if (bits % 8 != 0) throw ShapeError("it does not fill whole bytes");
  return bits / 8;
}

inline std::vector<Index> parse_sizes(const nlohmann::json& entry, const char* field) {
  const auto list = entry.find(field);
  if (list == entry.end() || !list->is_array()) throw ShapeError("it has no list '", field, "'");
  std::vector<Index> sizes;
  for (const nlohmann::json& size : *list) {
    // Half the range, so that adding the header's length cannot overflow.
    if (!size.is_number_unsigned() || size.get<std::uint64_t>() > std::numeric_limits<Index>::max() / 2) {
      throw ShapeError("its '", field, "' holds ", shown(size), ", which is not a size");
    }
    sizes.push_back(size.get<Index>());
  }
  return sizes;
}

inline StoredTensor parse_tensor(const std::string& name, const nlohmann::json& entry, Index data_start) {
  if (!entry.contains("dtype") || !entry["dtype"].is_string()) throw ShapeError("it has no string 'dtype'");
  StoredTensor tensor{name, entry["dtype"].get<std::string>(), parse_sizes(entry, "shape")};
  const std::vector<Index> range = parse_sizes(entry, "data_offsets");
  if (range.size() != 2) throw ShapeError("its 'data_offsets' are not a pair");
  tensor.offset = data_start + range[0];
  tensor.byte_count = tensor_bytes(tensor.dtype, tensor.shape);
  if (range[1] - range[0] != tensor.byte_count) {
    throw ShapeError("its shape needs ", tensor.byte_count, " bytes but its offsets span ",
                     range[1] - range[0]);
  }
  return tensor;
}

inline std::map<std::string, std::string> parse_metadata(const nlohmann::json& entry) {
  if (entry.is_null()) return {};
  const auto is_string = [](const nlohmann::json& value) { return value.is_string(); };
  if (!entry.is_object() || !std::all_of(entry.begin(), entry.end(), is_string)) {
    throw ShapeError("it must map strings to strings");
  }
  return entry.get<std::map<std::string, std::string>>();
}

/// The header's JSON text. Its length is checked before any memory is taken for it.
inline std::string read_header_text(const InputFile& file) {
  const std::string origin = file.path().string();
  std::string start(std::min<Index>(file.size(), 64), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  refuse_failed_download(start, origin);

  std::uint64_t length = 0;
  file.read_at(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > longest_header) {
    throw FileError(origin, " is not a model file: a safetensors header cannot have ", length, " bytes");
  }
  if (const Index end = header_length_bytes + static_cast<Index>(length); end > file.size()) {
    throw FileError(origin, " is truncated: it has ", file.size(), " bytes but its header alone needs ", end);
  }
  std::string text(length, '\0');
  file.read_at(header_length_bytes, std::as_writable_bytes(std::span(text)));
  return text;
}

/// A parsed object keeps only the last of two equal keys, so this parses valid text again.
inline void refuse_duplicate_names(std::string_view text, const std::string& origin) {
  std::set<std::string> names;
  const auto look = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& key) {
    if (depth == 1 && event == nlohmann::json::parse_event_t::key &&
        !names.insert(key.get<std::string>()).second) {
      throw FileError(origin, " has the duplicate name ", shown(key));
    }
    return depth == 0;
  };
  std::ignore = nlohmann::json::parse(text, look);
}

/// Sorts the tensors by place and checks that they cover the data with no gap, overlap or remainder.
inline void check_tiling(std::vector<StoredTensor>& tensors, Index data_start, const InputFile& file) {
  std::sort(tensors.begin(), tensors.end(), [](const StoredTensor& a, const StoredTensor& b) {
    return std::tie(a.offset, a.byte_count, a.name) < std::tie(b.offset, b.byte_count, b.name);
  });
  const std::string origin = file.path().string();
  Index end = data_start;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset != end) {
      throw FileError(origin, ": ", tensor.offset > end ? "a gap" : "an overlap", " before '", tensor.name,
                      "': expected offset ", end - data_start, ", found ", tensor.offset - data_start);
    }
    end += tensor.byte_count;
  }
  if (end != file.size()) {
    throw FileError(origin, end > file.size() ? " is truncated" : " has extra bytes", ": expected ", end,
                    " bytes, found ", file.size());
  }
}

struct SafetensorsHeader {
  std::vector<StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
};

inline SafetensorsHeader read_safetensors_header(const InputFile& file) {
  const std::string origin = "the header of " + file.path().string();
  const std::string text = read_header_text(file);
  const Index data_start = header_length_bytes + std::ssize(text);
  const nlohmann::json entries = parse_json(text, origin);
  refuse_duplicate_names(text, origin);
  if (!entries.is_object()) throw FileError(origin, " is not a JSON object");

  SafetensorsHeader header;
  for (const auto& [name, entry] : entries.get_ref<const nlohmann::json::object_t&>()) {
    try {
      if (name == metadata_key) {
        header.metadata = parse_metadata(entry);
      } else {
        header.tensors.push_back(parse_tensor(name, entry, data_start));
      }
    } catch (const ShapeError& error) {
      throw FileError(origin, " is wrong about '", name, "': ", error.what());
    }
  }
  check_tiling(header.tensors, data_start, file);
  return header;
}

}  // namespace detail
}  // namespace tinylm
