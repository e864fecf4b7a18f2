// The table of a model's weights. A layer registers each one once; initializing, optimizing, saving,
// quantizing and checking gradients are loops over the table.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/kv_cache.hpp"
#include "tinylm/nn/parameter.hpp"

namespace tinylm {

template <class Scalar>
class ParameterTable {
 public:
  explicit ParameterTable(Storage storage = {}) : storage_(checked(storage)) {}

  /// Takes no memory yet. The reference stays valid for as long as the table lives, even if the table moves.
  Parameter<Scalar>& add(std::string name, Role role, Shape shape, Index fan_in = 0) {
    if (shape.rows <= 0 || shape.cols <= 0) throw ShapeError(name, ": a weight cannot have shape ", shape);
    return *entries_.emplace_back(
        std::make_unique<Parameter<Scalar>>(std::move(name), role, shape, fan_in, size()));
  }

  /// Numbers the attention layers, so that each has its own place in a KV cache and its own dropout.
  Index add_layer(std::optional<Index> number = {}, KvShape shape = {}) {
    std::vector<KvShape>& layers = cache_layout_.layers;
    const Index layer = number.value_or(std::ssize(layers));
    check_count("`layer`", layer, 0, 1 << 20);
    if (layer >= std::ssize(layers)) layers.resize(layer + 1);
    layers[layer] = shape;
    return layer;
  }

  /// Numbers the places in a cache of all other layers; `CachedRows` calls it.
  Index add_cached_rows(RowShape shape) {
    cache_layout_.rows.push_back(shape);
    return std::ssize(cache_layout_.rows) - 1;
  }

  /// An empty cache for one sequence, with a place for each layer of this table.
  KvCache<Scalar> make_cache(std::optional<Format> format = {}) const {
    KvLayout layout = cache_layout_;
    layout.format = format.value_or(default_cache_format(storage_.format));
    return KvCache<Scalar>(std::move(layout));
  }

  /// Makes room for all weights, which must then be filled. The packed ones lie in one block in their order
  /// of use, so that even small ones get huge pages.
  void allocate() {
    Index cells = 0;
    const auto place = [&](Shape shape) {
      Scalar* start = packed_memory_.data() == nullptr ? nullptr : packed_memory_.data() + cells;
      cells += PackedView<Scalar>::cells_needed(storage_.format, shape);
      return start == nullptr ? PackedView<Scalar>() : PackedView<Scalar>(start, storage_.format, shape);
    };
    packed_memory_ = {};
    for (const auto& entry : entries_) entry->lay_out(storage_, place);  // only to count
    check_fits_in_memory("the model", (cells + (storage_.trainable ? count() : 0)) * Index{sizeof(Scalar)});
    packed_memory_.reserve(std::exchange(cells, 0));
    for (const auto& entry : entries_) {
      entry->lay_out(storage_, place);
      if (storage_.trainable || !entry->is_packable())
        entry->value.resize(entry->shape.rows, entry->shape.cols);
    }
  }

  /// Changes the format of the products, or freezes the model to free what only training needs.
  void convert(Storage storage) {
    if (storage == storage_) return;
    check_trainable("changing the storage");
    storage_ = checked(storage);
    allocate();
    for (const auto& entry : entries_) {
      if (storage.trainable || !entry->is_packable()) {
        entry->repack();
      } else {
        entry->assign(std::exchange(entry->value, {}));
      }
    }
  }

  Index size() const { return std::ssize(entries_); }
  Parameter<Scalar>& operator[](Index id) { return *entries_[id]; }
  const Parameter<Scalar>& operator[](Index id) const { return *entries_[id]; }
  Storage storage() const { return storage_; }

  /// Null if there is none of that name.
  const Parameter<Scalar>* find(std::string_view name) const {
    for (const auto& entry : entries_) {
      if (entry->name == name) return entry.get();
    }
    return nullptr;
  }

  /// The number of weights.
  Index count() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->shape.rows * entry->shape.cols;
    return total;
  }

  Index bytes() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->bytes();
    return total;
  }

  std::vector<RowBlock> row_blocks() const {
    std::vector<RowBlock> blocks;
    for (const auto& entry : entries_) {
      for (const RowBlock& block : entry->row_blocks()) blocks.push_back(block);
    }
    return blocks;
  }

  void check_trainable(std::string_view operation) const {
    if (!storage_.trainable) throw ConfigError(std::string(operation), " needs a model that is trainable");
  }

 private:
  static Storage checked(Storage storage) {
    if (storage.trainable && storage.format == Format::int8)
      throw ConfigError("int8 cannot be trained; use f32 or bf16");
    return storage;
  }

  Storage storage_;
  KvLayout cache_layout_;
  std::vector<std::unique_ptr<Parameter<Scalar>>> entries_;
  Buffer<Scalar> packed_memory_;
};

}  // namespace tinylm
