// What is compiled once for each instruction set, inside its namespace and after its vectors and primitives.
// clang-format off
#include "tinylm/tensor/kernel/vectors.inc"
#include "tinylm/tensor/kernel/formats.inc"
#include "tinylm/tensor/kernel/rotate.inc"
#include "tinylm/tensor/kernel/pack.inc"
#include "tinylm/tensor/kernel/product.inc"
#include "tinylm/tensor/kernel/softmax.inc"
// clang-format on
