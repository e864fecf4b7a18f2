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
TINYLM_COMPILED_FUNCTION(detail::read_model_header);
TINYLM_COMPILED_FUNCTION(load_weights);
TINYLM_COMPILED_FUNCTION(generate);
TINYLM_COMPILED_FUNCTION(parse_json);
TINYLM_COMPILED_FUNCTION(config_to_json);
TINYLM_COMPILED_FUNCTION(config_from_json);
TINYLM_COMPILED_FUNCTION(tokenizer_from_json);
TINYLM_COMPILED_FUNCTION(tokenizer_to_json);
TINYLM_COMPILED_FUNCTION(load_tokenizer);
}  // namespace tinylm
#endif
