// Tensors and their functions, which need only Eigen. docs/tensors.md shows them at work.
#pragma once

#include "tinylm/tensor/cross_entropy.hpp"
#include "tinylm/tensor/functions.hpp"
#include "tinylm/tensor/random.hpp"
#include "tinylm/tensor/tensor.hpp"
