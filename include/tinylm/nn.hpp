// The layers, each with its forward and backward pass, as in torch.nn. They need only Eigen.
#pragma once

#include "tinylm/core/version.hpp"
#include "tinylm/nn/activation.hpp"
#include "tinylm/nn/attention.hpp"
#include "tinylm/nn/block.hpp"
#include "tinylm/nn/classifier_head.hpp"
#include "tinylm/nn/dot_product_attention.hpp"
#include "tinylm/nn/dropout.hpp"
#include "tinylm/nn/embedding.hpp"
#include "tinylm/nn/feed_forward.hpp"
#include "tinylm/nn/initialize.hpp"
#include "tinylm/nn/linear.hpp"
#include "tinylm/nn/loss.hpp"
#include "tinylm/nn/norm.hpp"
#include "tinylm/nn/positions.hpp"
#include "tinylm/nn/token_shift.hpp"

#if defined(TINYLM_COMPILED)  // see core/parts/compiled.hpp
namespace tinylm {
TINYLM_EXTERN template class Linear<float>;
TINYLM_EXTERN template class Norm<float>;
TINYLM_EXTERN template class Activation<float>;
TINYLM_EXTERN template class FlashAttention<float>;
TINYLM_EXTERN template class Attention<float>;
TINYLM_COMPILED_FUNCTION(detail::multiply_in_blocks);
}  // namespace tinylm
#endif
