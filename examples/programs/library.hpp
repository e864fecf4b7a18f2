// The library as the programs, benchmarks and tests use it: its large templates are compiled once, in
// library.cpp.
#pragma once

#include "tinylm/tinylm.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and a type
#define TINYLM_FOR_EACH_TEMPLATE(instantiate, Scalar)                                          \
  instantiate class tinylm::Linear<Scalar>;                                                    \
  instantiate class tinylm::Norm<Scalar>;                                                      \
  instantiate class tinylm::Activation<Scalar>;                                                \
  instantiate class tinylm::FlashAttention<Scalar>;                                            \
  instantiate class tinylm::Attention<Scalar>;                                                 \
  instantiate class tinylm::Transformer<Scalar>;                                               \
  instantiate class tinylm::Adam<Scalar>;                                                      \
  instantiate class tinylm::Muon<Scalar>;                                                      \
  instantiate class tinylm::TrainingStep<Scalar>;                                              \
  instantiate std::vector<tinylm::InstructionSet> tinylm::detail::detect_instruction_sets<>(); \
  instantiate tinylm::LanguageModel tinylm::detail::load_from<tinylm::Transformer<float>>(     \
      const tinylm::ModelFolder&, const tinylm::LoadOptions&);
// NOLINTEND(bugprone-macro-parentheses)

TINYLM_FOR_EACH_TEMPLATE(extern template, float)
