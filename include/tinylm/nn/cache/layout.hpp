// What the layers of a model keep in a cache. Its ParameterTable collects this as they are made.
//
// A window of w means that a token reads itself and the w − 1 tokens before it. With 0 it reads them all.
#pragma once

#include <vector>

#include "tinylm/tensor/packed.hpp"

namespace tinylm {

/// An attention layer keeps a key and a value for each token and head.
struct KvShape {
  Index heads = 0;  // key/value heads
  Index head_size = 0;
  Index window = 0;

  bool operator==(const KvShape&) const = default;
};

/// Any other layer keeps a plain row for each token.
struct RowShape {
  Index width = 0;
  Index window = 0;

  bool operator==(const RowShape&) const = default;
};

struct KvLayout {
  std::vector<KvShape> layers = {};
  std::vector<RowShape> rows = {};
  Format format = Format::f32;  // of the keys and values; rows are never rounded

  bool operator==(const KvLayout&) const = default;
};

}  // namespace tinylm
