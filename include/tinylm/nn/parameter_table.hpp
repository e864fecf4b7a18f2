// The table of a model's weights. A layer registers each one once; initializing, optimizing, saving,
// quantizing and checking gradients are loops over the table.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/parts/checks.hpp"
#include "tinylm/nn/kv_cache.hpp"
#include "tinylm/nn/parameter.hpp"

namespace tinylm {

/// What `named_parameters()` lists in PyTorch.
template <class Scalar>
class ParameterTable {
 public:
  explicit ParameterTable(Storage storage = {}) : storage_(checked(storage)) {}

  /// Takes no memory yet. The reference stays valid for as long as the table lives, even if the table moves.
  /// What is added after `allocate` is trainable, whatever the others are.
  Parameter<Scalar>& add(std::string name, Role role, Shape shape, Index fan_in = 0) {
    if (shape.rows <= 0 || shape.cols <= 0) throw ShapeError(name, ": a weight cannot have shape ", shape);
    has_late_additions_ = adds_trainable_;
    if (adds_trainable_ && !storage_.trainable) storage_ = {activation_format(storage_.format), true};
    return *entries_.emplace_back(
        std::make_unique<Parameter<Scalar>>(std::move(name), role, shape, fan_in, size(), storage_));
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
    layout.format = format.value_or(activation_format(storage_.format));
    return KvCache<Scalar>(std::move(layout));
  }

  /// Makes room for the parameters that were added since the last call, which must then be filled, and
  /// returns how many they are. The frozen ones take the format that `format_of` gives, if there is one.
  Index allocate(const std::function<Format(const Parameter<Scalar>&)>& format_of = {}) {
    std::vector<Parameter<Scalar>*> added;
    for (const auto& entry : entries_) {
      if (entry->has_values()) continue;
      if (format_of && entry->is_frozen()) entry->storage_.format = format_of(*entry);
      added.push_back(entry.get());
    }
    make_room(added);
    adds_trainable_ = true;
    if (size() > 0) storage_.trainable = trainable_count() > 0;
    return std::ssize(added);
  }

  /// Freezes the parameters that `selects` accepts, and by default all. A matrix loses its master copy, and
  /// so stays rounded to the format of its products. A layer's constructor may call it for its own.
  void freeze(const std::function<bool(const Parameter<Scalar>&)>& selects = {}) {
    change_trainable([&](const Parameter<Scalar>& parameter) {
      return Storage{storage_.format, selects && !selects(parameter), storage_.granularity};
    });
    if (adds_trainable_) storage_.trainable = trainable_count() > 0;
  }

  /// A trainable storage changes the format of the products, for the parameters that train. Any other freezes
  /// all of them in its format, which frees what only training needs.
  void convert(Storage storage) {
    if (storage == storage_ && storage.trainable) return;
    if (checked(storage).trainable) check_trainable("changing the format of training");
    for (const auto& entry : entries_) {
      if (storage.trainable || !entry->is_frozen() || entry->storage_.format == storage.format) continue;
      if (entry->packed_.is_allocated()) entry->packed_ = entry->packed_copy(storage);
      entry->storage_ = storage;
    }
    change_trainable([&](const Parameter<Scalar>&) { return storage; });
    storage_ = storage;
  }

  /// For what builds the network anew, which would have no place for parameters that were added from outside.
  void check_has_no_late_additions(const char* operation) const {
    if (!has_late_additions_) return;
    throw ConfigError(operation, " would lose the parameters that were added after the model was made; ",
                      "keep them in a table of their own, or make them a part of the network");
  }

  void check_has_size(Index known, const char* user) const {
    if (known != size())
      throw ConfigError("'", entries_.back()->name, "' was added after ", user, " was made");
  }

  Index size() const { return std::ssize(entries_); }
  Parameter<Scalar>& operator[](Index id) { return *entries_[id]; }
  const Parameter<Scalar>& operator[](Index id) const { return *entries_[id]; }
  /// That of the parameters that train, if any do. Frozen ones may each have their own.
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
    for (const auto& entry : entries_) total += entry->count();
    return total;
  }

  Index trainable_count() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->is_frozen() ? 0 : entry->count();
    return total;
  }

  Index bytes() const {
    Index total = 0;
    for (const auto& entry : entries_) total += entry->bytes();
    return total;
  }

  /// Of the parameters that train.
  std::vector<RowBlock> row_blocks() const {
    std::vector<RowBlock> blocks;
    for (const auto& entry : entries_) {
      if (entry->is_frozen()) continue;
      for (const RowBlock& block : entry->row_blocks()) blocks.push_back(block);
    }
    return blocks;
  }

  void check_trainable(std::string_view operation) const {
    if (!storage_.trainable)
      throw ConfigError(std::string(operation),
                        " needs a model that is trainable, but all its parameters are frozen");
  }

 private:
  static Storage checked(Storage storage) {
    if (storage.trainable && is_quantized(storage.format))
      throw ConfigError(name_of(storage.format), " cannot be trained; use f32 or bf16");
    return storage;
  }

  /// The frozen weights share one block of memory and the others another, which can be freed without them.
  static void make_room(std::vector<Parameter<Scalar>*> parameters) {
    const auto is_frozen = [](const Parameter<Scalar>* parameter) { return parameter->is_frozen(); };
    const auto frozen =
        std::stable_partition(parameters.begin(), parameters.end(), is_frozen) - parameters.begin();
    std::vector<PackedWeight<Scalar>> packed;
    Index bytes = 0;
    for (const Parameter<Scalar>* parameter : parameters) {
      bytes += packed.emplace_back(parameter->packed_form(parameter->storage_)).bytes();
      if (parameter->keeps_value()) bytes += parameter->count() * Index{sizeof(Scalar)};
    }
    check_fits_in_memory("the model", bytes);
    PackedWeight<Scalar>::allocate_together(std::span(packed).first(frozen));
    PackedWeight<Scalar>::allocate_together(std::span(packed).subspan(frozen));
    for (Index i = 0; Parameter<Scalar>* parameter : parameters) {
      parameter->packed_ = std::move(packed[i++]);
      if (parameter->keeps_value()) parameter->value.resize(parameter->shape.rows, parameter->shape.cols);
    }
  }

  /// Gives each parameter that trains a new storage, and packs them all again from their master copies.
  void change_trainable(FunctionRef<Storage(const Parameter<Scalar>&)> storage_of) {
    std::vector<Storage> wanted;  // asked first, since `storage_of` may look at any of them, or throw
    wanted.reserve(entries_.size());
    for (const auto& entry : entries_)
      wanted.push_back(entry->is_frozen() ? entry->storage_ : storage_of(*entry));
    std::vector<Parameter<Scalar>*> changed;
    for (const auto& entry : entries_) {
      if (entry->is_frozen()) continue;
      if (entry->has_values()) changed.push_back(entry.get());
      entry->packed_ = {};
      entry->storage_ = wanted[entry->id];
    }
    make_room(changed);
    for (Parameter<Scalar>* parameter : changed) {
      if (parameter->keeps_value()) {
        parameter->repack();
      } else {
        parameter->assign(std::exchange(parameter->value, {}));
      }
    }
  }

  Storage storage_;
  bool adds_trainable_ = false;
  bool has_late_additions_ = false;
  KvLayout cache_layout_;
  std::vector<std::unique_ptr<Parameter<Scalar>>> entries_;
};

}  // namespace tinylm
