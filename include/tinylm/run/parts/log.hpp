// What a run writes down at each step: losses and speed, and on request each layer's gradient norm.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tinylm/run/parts/step_table.hpp"
#include "tinylm/train/trainer.hpp"

namespace tinylm {

struct LoggedLoss {
  Index step;
  double training;                   // of that step's batch
  std::optional<double> validation;  // if an evaluation followed
};

class LossLog : public StepTable {
 public:
  using StepTable::StepTable;

  const std::vector<LoggedLoss>& losses() const { return losses_; }

  void read_losses(Index last_step) {
    losses_.clear();
    read(last_step, [&](Index step, std::span<const Cell> cells) {
      if (cells.size() >= 4 && cells[2]) losses_.push_back({step, *cells[2], cells[3]});
    });
  }

  void restart_after(Index step) {
    read_losses(step);
    StepTable::restart_after(step,
                             "seconds,learning_rate,train_loss,valid_loss,valid_perplexity,gradient_norm,"
                             "tokens_per_second");
  }

  void add(const TrainProgress& now) {
    const Cell valid_loss = now.evaluated_step == now.step ? now.valid_loss : std::nullopt;
    const Cell perplexity = valid_loss ? Cell(std::exp(*valid_loss)) : std::nullopt;
    StepTable::add(now.step, std::array<Cell, 7>{now.seconds, now.learning_rate, now.loss, valid_loss,
                                                 perplexity, now.gradient_norm, now.tokens_per_second});
    losses_.push_back({now.step, now.loss, valid_loss});
  }

 private:
  std::vector<LoggedLoss> losses_;
};

/// A column for each block, and for each other part of the model, unless it is frozen. Their squares add up
/// to the whole norm's.
class GradientLog : public StepTable {
 public:
  GradientLog(const std::filesystem::path& path, const ParameterTable<float>& parameters, Index steps_done)
      : StepTable(path) {
    std::vector<std::string> layers;
    std::string columns;
    for (Index id = 0; id < parameters.size(); ++id) {
      if (parameters[id].is_frozen()) continue;
      const std::string layer = layer_of(parameters[id].name);
      places_.push_back({id, std::ranges::find(layers, layer) - layers.begin()});
      if (places_.back().column < std::ssize(layers)) continue;
      columns += (layers.empty() ? "" : ",") + layer;
      layers.push_back(layer);
    }
    norms_.resize(layers.size());
    restart_after(steps_done, columns);
  }

  void add(Index step, std::span<const double> squares_by_parameter) {
    std::ranges::fill(norms_, 0.0);
    for (const auto& [id, column] : places_) *norms_[column] += squares_by_parameter[id];
    for (Cell& norm : norms_) norm = std::sqrt(*norm);
    StepTable::add(step, norms_);
  }

 private:
  /// "blocks.2" of "blocks.2.attention.qkv.weight", and "head" of "head.weight".
  static std::string layer_of(const std::string& name) {
    const std::size_t dot = name.find('.');
    return name.substr(0, name.starts_with("blocks.") ? name.find('.', dot + 1) : dot);
  }

  struct Place {
    Index id;  // of a parameter
    Index column;
  };

  std::vector<Place> places_;
  std::vector<Cell> norms_;
};

}  // namespace tinylm
