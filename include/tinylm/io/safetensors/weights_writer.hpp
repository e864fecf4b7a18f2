// The tensors that store a parameter table.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tinylm/io/safetensors/weight_layout.hpp"
#include "tinylm/io/safetensors_writer.hpp"
#include "tinylm/nn/parameter_table.hpp"

namespace tinylm {

/// Writes a parameter's row to `out`.
using RowSource = std::function<void(const Parameter<float>&, Index row, float* out)>;

inline void own_rows(const Parameter<float>& parameter, Index row, float* out) {
  parameter.read_row(row, out);
}

namespace detail {

template <class Stored>
void store_piece(const Parameter<float>& parameter, const Piece& piece, Index first, const RowSource& source,
                 std::span<std::byte> bytes) {
  const Index rows = parameter.is_vector() ? 1 : piece.rows;
  const Index cols = parameter.is_vector() ? piece.rows : parameter.shape.cols;
  Eigen::Map<Matrix<Stored>> out(reinterpret_cast<Stored*>(bytes.data()), piece.is_transposed ? cols : rows,
                                 piece.is_transposed ? rows : cols);
  for_each_index(rows, rows * cols, [&](Index row) {
    auto whole_row = Tensor<float>::scratch(1, parameter.shape.cols);
    source(parameter, parameter.is_vector() ? 0 : first + row, whole_row.data());
    const auto values = row_part(whole_row, 0, parameter.is_vector() ? first : 0, cols);
    if (!all_finite(std::span(values.data(), cols))) {
      throw NumericError("cannot save '", parameter.name, "': it holds a NaN or an infinity");
    }
    if (piece.is_transposed) {
      out.col(row) = values.transpose().template cast<Stored>();
    } else {
      out.row(row) = values.template cast<Stored>();
    }
  });
}

/// The tensors of a format that has its own, and otherwise none. A weight in another format is converted.
inline std::vector<TensorToWrite> own_tensors(const Parameter<float>& parameter, Format format) {
  if (parameter.packed_form({format, false}).tensors().empty()) return {};
  parameter.check_has_values();
  if (parameter.precision() == format) return parameter.packed().tensors();
  const auto copy = std::make_shared<PackedWeight<float>>(parameter.packed_copy({format, false}));
  std::vector<TensorToWrite> tensors = copy->tensors();
  for (TensorToWrite& tensor : tensors)  // they keep the copy alive
    tensor.fill = [copy, fill = tensor.fill](std::span<std::byte> bytes) { fill(bytes); };
  return tensors;
}

}  // namespace detail

/// The table's tensors: matrices in `weights`, or else each at the precision that it has, and the small ones
/// in f32. `layout` and `source` serve those that are stored as plain matrices.
template <class = CompiledIfUsed>
std::vector<TensorToWrite> tensors_to_write(const ParameterTable<float>& table, std::optional<Format> weights,
                                            const WeightLayout& layout, const RowSource& source = own_rows) {
  std::vector<TensorToWrite> tensors;
  for (Index id = 0; id < table.size(); ++id) {
    const Parameter<float>& parameter = table[id];
    const Format format = weights.value_or(parameter.precision());
    if (const std::vector<TensorToWrite> own = detail::own_tensors(parameter, format); !own.empty()) {
      tensors.insert(tensors.end(), own.begin(), own.end());
      continue;
    }
    const bool is_narrow = format == Format::bf16 && parameter.is_packable();
    const auto store = is_narrow ? detail::store_piece<Eigen::bfloat16> : detail::store_piece<float>;
    for (Index first = 0; const Piece& piece : layout(parameter)) {
      tensors.push_back(
          {piece.name, is_narrow ? "BF16" : "F32", piece.stored_shape(parameter),
           [=, &parameter](std::span<std::byte> bytes) { store(parameter, piece, first, source, bytes); }});
      first += piece.rows;
    }
  }
  return tensors;
}

}  // namespace tinylm
