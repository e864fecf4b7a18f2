// Everything that is compiled once for each instruction set.
// clang-format off
#include "tinylm/tensor/kernel/vectors.inc"
#include "tinylm/tensor/kernel/formats.inc"
#include "tinylm/tensor/kernel/pack.inc"
#include "tinylm/tensor/kernel/product.inc"
// clang-format on
