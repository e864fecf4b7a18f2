// Training a model: `read_corpus`, `train`, fine-tuning, `Run`, `evaluate` and `save`.
#pragma once

#include "tinylm/generate.hpp"
#include "tinylm/io/corpus_file.hpp"
#include "tinylm/io/parts/model_reader.hpp"
#include "tinylm/io/save.hpp"
#include "tinylm/model/evaluate.hpp"
#include "tinylm/run/run.hpp"
#include "tinylm/train/fine_tune.hpp"
#include "tinylm/train/gradient_check.hpp"
#include "tinylm/train/prepare.hpp"

#if defined(TINYLM_COMPILED)  // see core/parts/compiled.hpp
namespace tinylm {
TINYLM_EXTERN template class Adam<float>;
TINYLM_EXTERN template class Muon<float>;
TINYLM_EXTERN template class TrainingStep<float>;
TINYLM_EXTERN template class Trainer<float>;
TINYLM_EXTERN template Run::Run(std::filesystem::path, TrainingJob&, RunOptions, AwakeClock);
TINYLM_EXTERN template TrainProgress Run::train<>(const RunCallbacks&);
TINYLM_EXTERN template Corpus read_corpus<>(const CorpusFiles&, const CorpusOptions&);
TINYLM_COMPILED_FUNCTION(train);
TINYLM_COMPILED_FUNCTION(prepare_fine_tuning);
TINYLM_COMPILED_FUNCTION(prepare_training);
TINYLM_COMPILED_FUNCTION(detail::learn_conditions);
TINYLM_COMPILED_FUNCTION(make_model);
TINYLM_COMPILED_FUNCTION(evaluate);
TINYLM_COMPILED_FUNCTION(train_bpe);
TINYLM_COMPILED_FUNCTION(split_corpus);
TINYLM_COMPILED_FUNCTION(list_corpus);
TINYLM_COMPILED_FUNCTION(save);
TINYLM_COMPILED_FUNCTION(export_to_transformers);
TINYLM_COMPILED_FUNCTION(write_model_folder);
TINYLM_COMPILED_FUNCTION(tensors_to_write);
TINYLM_COMPILED_FUNCTION(write_checkpoint);
}  // namespace tinylm
#endif
