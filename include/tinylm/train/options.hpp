#pragma once

#include <cstdint>
#include <optional>

#include "tinylm/train/parts/optimizer.hpp"
#include "tinylm/train/schedule.hpp"

namespace tinylm {

struct TrainOptions {
  std::optional<Index> steps = {};     // 1000 if there is no budget of time either
  std::optional<double> seconds = {};  // a budget of time in place of `steps`
  Index most_steps = Index{1} << 40;   // ends a timed run sooner
  Index batch = 32;                    // windows in a step
  Index context = 0;                   // tokens in a window; 0: the model's
  Index stride = 0;                    // see SequenceOrder
  Index shortlist = 0;                 // score about this many tokens of the vocabulary in a step; 0: all
  Schedule schedule = {};
  AdamOptions adam = {};
  std::optional<MuonOptions> muon = {};  // for the blocks' matrices, in place of Adam
  double clip_norm = 1;                  // 0: off
  std::optional<Format> precision = {};  // of the products; by default the fastest on this CPU
  std::optional<Index> eval_every = {};  // steps; 0: only at the end; by default about 5% of the work
  Index patience = 0;                    // stop after this many evaluations without a new best; 0: off
  bool restore_best = true;              // end with the weights that had the lowest validation loss
  bool scores_the_start = false;  // evaluate before the first step, and keep that model unless one beats it
  std::uint64_t seed = 0;

  void validate() const {
    check_count("steps", steps.value_or(1), 1);
    check_count("context", context, 0, 1 << 24);
    if (steps && seconds) throw ConfigError("give steps or seconds, not both");
    check_positive("seconds", seconds.value_or(1));
    check_count("batch", batch, 1, 1 << 20);
    check_count("stride", stride, 0);
    check_count("shortlist", shortlist, 0);
    check_not_negative("clip norm", clip_norm);
    check_count("eval-every", eval_every.value_or(0), 0);
    check_count("patience", patience, 0);
    schedule.validate();
  }
};

}  // namespace tinylm
