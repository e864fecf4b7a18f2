// Fills a parameter table from safetensors files.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors/weight_layout.hpp"
#include "tinylm/nn/parameter_table.hpp"

namespace tinylm {

namespace detail {

/// Reads consecutive elements into the rows of `out`.
inline void read_rows(const SafetensorsReader& file, const std::string& name, Index first_row,
                      View<float> out) {
  const StoredTensor& tensor = *file.find(name);
  const Index cols = out.cols();
  if (out.outerStride() == cols)
    return file.read_floats(tensor, first_row * cols, std::span(out.data(), out.size()));
  // Padded rows come through a small buffer, since a system call for each would cost more than the copy.
  const Index run = std::min(ceil_div(16384, cols), out.rows());
  auto buffer = Tensor<float>::scratch(1, run * cols);
  for (Index row = 0; row < out.rows(); row += run) {
    const Index rows = std::min(run, out.rows() - row);
    file.read_floats(tensor, (first_row + row) * cols, std::span(buffer.data(), rows * cols));
    out.middleRows(row, rows) = Matrix<float>::Map(buffer.data(), rows, cols);
  }
}

inline void read_rows(const SafetensorsFolder& files, const std::string& name, Index first_row,
                      View<float> out) {
  read_rows(*files.file_of(name), name, first_row, out);
}

/// The packer is a fast transposition: f32 cells in lines are simply a row-major matrix, with rows to spare.
inline void transpose_to(Tensor<float>& target, ConstView<float> source) {
  const Shape shape = shape_of(target);
  target.resize(round_up(shape.rows, kernel::strip_lines), shape.cols);
  instruction_set()
      .kernels(Format::f32)
      .pack({source.data(), 1, source.outerStride(), shape.rows, shape.cols, target.data(),
             target.outerStride(), false});
  target.resize(shape.rows, shape.cols);
}

template <class = CompiledIfUsed>
void load_parameter(Parameter<float>& parameter, const SafetensorsFolder& files,
                    const std::vector<Piece>& pieces) {
  if (parameter.is_vector()) {
    for (Index first = 0; const Piece& piece : pieces) {
      read_rows(files, piece.name, 0, parameter.value.middleCols(first, piece.rows));
      first += piece.rows;
    }
  } else if (pieces[0].is_transposed) {
    auto stored = Tensor<float>::scratch(parameter.shape.cols, parameter.shape.rows);
    parallel_for(ceil_div(stored.rows(), 32), [&](Index i) {
      read_rows(files, pieces[0].name, 32 * i,
                stored.middleRows(32 * i, std::min<Index>(32, stored.rows() - 32 * i)));
    });
    parameter.fill([&](Index first_row, Tensor<float>& rows) {
      transpose_to(rows, stored.middleCols(first_row, rows.rows()));
    });
  } else {
    parameter.fill([&](Index first_row, Tensor<float>& rows) {
      for (Index piece_start = 0; const Piece& piece : pieces) {
        const Index begin = std::max(first_row, piece_start);
        const Index end = std::min(first_row + rows.rows(), piece_start + piece.rows);
        if (begin < end)
          read_rows(files, piece.name, begin - piece_start, rows.middleRows(begin - first_row, end - begin));
        piece_start += piece.rows;
      }
    });
  }
}

/// The packed form that the files hold `parameter` in, still without memory.
inline PackedWeight<float> stored_form(const Parameter<float>& parameter, const SafetensorsFolder& files) {
  return parameter.packed_form({stored_format(files, parameter.name), false});
}

/// For a weight that is stored in tensors of its own format. In that format they are copied as they are.
inline void load_packed(Parameter<float>& parameter, PackedWeight<float> stored,
                        const SafetensorsFolder& files) {
  if (parameter.precision() == stored.format()) return parameter.packed().load(files);
  stored.allocate();
  stored.load(files);
  parameter.fill(rows_of(stored));
}

}  // namespace detail

/// Fills the whole table, a few rows at a time, so loading takes little more memory than the result.
/// The files must hold exactly its tensors, apart from those that `is_ignored` accepts.
/// With `keeps_formats`, each frozen weight stays in the format that it is stored in.
template <class = CompiledIfUsed>
void load_weights(ParameterTable<float>& table, const SafetensorsFolder& files, const std::string& origin,
                  const WeightLayout& layout, const std::function<bool(const std::string&)>& is_ignored,
                  bool keeps_formats = false) {
  std::set<std::string> expected;
  const auto expect = [&](const std::string& name, const std::vector<Index>& shape) {
    const SafetensorsReader* file = files.file_of(name);
    if (file == nullptr) {
      throw FileError(origin, ": the weights lack tensor '", name, "' of shape ", shown(shape));
    }
    if (const std::vector<Index>& found = file->find(name)->shape; found != shape) {
      throw FileError(file->path().string(), ": tensor '", name, "' has shape ", shown(found),
                      ", but config.json calls for ", shown(shape));
    }
    expected.insert(name);
  };
  for (Index id = 0; id < table.size(); ++id) {
    const std::vector<TensorToWrite> own_tensors = detail::stored_form(table[id], files).tensors();
    for (const TensorToWrite& tensor : own_tensors) expect(tensor.name, tensor.shape);
    if (!own_tensors.empty()) continue;
    for (const Piece& piece : layout(table[id])) expect(piece.name, piece.stored_shape(table[id]));
  }
  for (const std::string& name : files.names()) {
    if (!expected.contains(name) && !is_ignored(name)) {
      throw FileError(files.file_of(name)->path().string(), ": config.json has no use for tensor '", name,
                      "'");
    }
  }
  table.allocate([&](const Parameter<float>& parameter) {
    return keeps_formats && parameter.is_packable() ? stored_format(files, parameter.name)
                                                    : parameter.storage().format;
  });
  for (Index id = 0; id < table.size(); ++id) {
    if (PackedWeight<float> stored = detail::stored_form(table[id], files); !stored.tensors().empty()) {
      detail::load_packed(table[id], std::move(stored), files);
    } else {
      detail::load_parameter(table[id], files, layout(table[id]));
    }
  }
}

}  // namespace tinylm
