// Fills a parameter table from safetensors files.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors/quantized_weights.hpp"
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

inline void load_parameter(Parameter<float>& parameter, const SafetensorsFolder& files,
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

}  // namespace detail

/// Fills the whole table, a few rows at a time, so loading takes little more memory than the result.
/// The files must hold exactly its tensors, apart from those that `is_ignored` accepts.
inline void load_weights(ParameterTable<float>& table, const SafetensorsFolder& files,
                         const std::string& origin, const WeightLayout& layout,
                         const std::function<bool(const std::string&)>& is_ignored) {
  const auto is_stored_as_int8 = [&](const Parameter<float>& parameter) {
    const StoredTensor* stored = files.find(parameter.name);
    return stored != nullptr && stored->dtype == "I8" && parameter.is_packable() &&
           table.storage().format == Format::int8;
  };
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
    if (is_stored_as_int8(table[id])) {
      for (const TensorToWrite& tensor : detail::quantized_tensors(table[id]))
        expect(tensor.name, tensor.shape);
    } else {
      for (const Piece& piece : layout(table[id])) expect(piece.name, piece.stored_shape(table[id]));
    }
  }
  for (const std::string& name : files.names()) {
    if (!expected.contains(name) && !is_ignored(name)) {
      throw FileError(files.file_of(name)->path().string(), ": config.json has no use for tensor '", name,
                      "'");
    }
  }
  table.allocate();
  for (Index id = 0; id < table.size(); ++id) {
    if (is_stored_as_int8(table[id])) {
      detail::load_quantized(table[id], files);
    } else {
      detail::load_parameter(table[id], files, layout(table[id]));
    }
  }
}

}  // namespace tinylm
