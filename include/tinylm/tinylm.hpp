// All of tinylm. docs/tour.md says where to start reading.
#pragma once

#include "tinylm/core/version.hpp"
#include "tinylm/generate/generator.hpp"
#include "tinylm/generate/poem_constraint.hpp"
#include "tinylm/io/corpus_file.hpp"
#include "tinylm/io/load.hpp"
#include "tinylm/io/save.hpp"
#include "tinylm/model/evaluate.hpp"
#include "tinylm/model/padding.hpp"
#include "tinylm/run/run.hpp"
#include "tinylm/run/verdict.hpp"
#include "tinylm/text/clean_corpus.hpp"
#include "tinylm/text/recitation.hpp"
#include "tinylm/train/fine_tune.hpp"
#include "tinylm/train/gradient_check.hpp"
#include "tinylm/train/prepare.hpp"
