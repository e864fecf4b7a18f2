// An int8 matrix NAME in a file: NAME holds its steps, NAME.scales the step of each row, and for a vocabulary
// table NAME.statistics its conditioning. They are copied as they are, so saving and loading lose nothing.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "tinylm/io/safetensors/folder.hpp"
#include "tinylm/io/safetensors_writer.hpp"
#include "tinylm/nn/parameter.hpp"

namespace tinylm::detail {

/// The tensors that hold `parameter`, and how to write each.
inline std::vector<TensorToWrite> quantized_tensors(const Parameter<float>& parameter) {
  const PackedView<float>& transpose = parameter.packed_transpose();
  const Shape shape = parameter.shape;
  const auto steps = [&transpose, shape](std::span<std::byte> bytes) {
    for_each_index(shape.rows, shape.rows * shape.cols, [&](Index row) {
      transpose.read_steps(row, reinterpret_cast<std::int8_t*>(&bytes[row * shape.cols]));
    });
  };
  const auto scales = [&transpose](std::span<std::byte> bytes) {
    std::memcpy(bytes.data(), transpose.column_scales(), bytes.size());
  };
  const auto statistics = [&parameter, shape](std::span<std::byte> bytes) {
    Matrix<float>::Map(reinterpret_cast<float*>(bytes.data()), 2, shape.cols) =
        parameter.conditioning.statistics;
  };
  std::vector<TensorToWrite> tensors = {{parameter.name, "I8", {shape.rows, shape.cols}, steps},
                                        {parameter.name + ".scales", "F32", {shape.rows}, scales}};
  if (parameter.is_vocabulary_table())
    tensors.push_back({parameter.name + ".statistics", "F32", {2, shape.cols}, statistics});
  return tensors;
}

/// The files have all of `quantized_tensors(parameter)`.
inline void load_quantized(Parameter<float>& parameter, const SafetensorsFolder& files) {
  const auto read_floats = [&](const char* suffix, Index first, std::span<float> values) {
    const SafetensorsReader& file = *files.file_of(parameter.name + suffix);
    file.read_floats(*file.find(parameter.name + suffix), first, values);
  };
  const SafetensorsReader& file = *files.file_of(parameter.name);
  const Index cols = parameter.shape.cols;
  const std::vector<RowBlock> blocks = parameter.row_blocks();
  parallel_for(std::ssize(blocks), [&](Index i) {
    const Index rows = blocks[i].rows;
    auto steps = Tensor<std::int8_t>::scratch(1, rows * cols);
    auto scales = Tensor<float>::scratch(1, rows);
    file.read_bytes(*file.find(parameter.name), blocks[i].first_row * cols,
                    std::as_writable_bytes(std::span(steps.data(), rows * cols)));
    read_floats(".scales", blocks[i].first_row, std::span(scales.data(), rows));
    parameter.packed_transpose().write_quantized(Matrix<std::int8_t>::Map(steps.data(), rows, cols), scales,
                                                 blocks[i].first_row);
  });
  if (!parameter.is_vocabulary_table()) return;
  Tensor<float>& statistics = parameter.conditioning.statistics;
  statistics.resize(2, cols);
  for (Index row = 0; row < 2; ++row) {
    read_floats(".statistics", row * cols, std::span(&statistics(row, 0), cols));
  }
}

}  // namespace tinylm::detail
