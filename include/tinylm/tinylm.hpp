// All of tinylm. docs/tour.md says where to start reading.
#pragma once

#include "tinylm/generate.hpp"
#include "tinylm/generate/chat_template.hpp"
#include "tinylm/generate/poem_constraint.hpp"
#include "tinylm/generate/poet.hpp"
#include "tinylm/generate/scheduler.hpp"
#include "tinylm/model/padding.hpp"
#include "tinylm/nn.hpp"
#include "tinylm/run/verdict.hpp"
#include "tinylm/tensor.hpp"
#include "tinylm/text/clean_corpus.hpp"
#include "tinylm/text/recitation.hpp"
#include "tinylm/train.hpp"

#if defined(TINYLM_COMPILED)  // see core/parts/compiled.hpp
namespace tinylm {
TINYLM_EXTERN template std::shared_ptr<const Constraint> Poet::choose<>(std::uint64_t,
                                                                        const std::function<void()>&,
                                                                        const BatchOptions&) const;
TINYLM_COMPILED_FUNCTION(clean);
TINYLM_COMPILED_FUNCTION(check_recitation);
TINYLM_COMPILED_FUNCTION(detail::recognize_template);
TINYLM_COMPILED_FUNCTION(detail::describe_template);
}  // namespace tinylm
#endif
