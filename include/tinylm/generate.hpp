// Running a model: `load`, `generate` and the `Generator`.
#pragma once

#include "tinylm/generate/generator.hpp"
#include "tinylm/io/load.hpp"
#include "tinylm/nn.hpp"

#if defined(TINYLM_COMPILED)  // see core/parts/compiled.hpp
namespace tinylm {
TINYLM_EXTERN template class Model<float>;
TINYLM_EXTERN template class Transformer<float>;
TINYLM_EXTERN template void Generator::step<>();
TINYLM_EXTERN template std::shared_ptr<Sequence> Generator::make_sequence<>(std::vector<TokenId>,
                                                                            const SamplingOptions&,
                                                                            GenerateOptions) const;
TINYLM_COMPILED_FUNCTION(load);
TINYLM_COMPILED_FUNCTION(load_from_memory);
TINYLM_COMPILED_FUNCTION(generate);
}  // namespace tinylm
#endif
