#pragma once

#include <algorithm>
#include <vector>

#include "tinylm/nn/segments.hpp"

namespace tinylm {

/// Where one attention layer's keys and values lie during a pass. The tiles always read them from a cache, so
/// a sequence that brings none borrows one, which the next layer or pass overwrites.
template <class Scalar>
class PassCaches {
 public:
  /// Makes room for each segment's rows, as layer number `layer` of the caches that they bring.
  void open(const Segments<Scalar>& segments, Index layer, KvShape shape, Format borrowed_format) {
    layer_ = layer;
    for (Index i = 0; i < segments.size(); ++i) {
      const Segment<Scalar>& segment = segments[i];
      if (segment.cache != nullptr) check_fits(segment.cache->layout(), shape);
      KvCache<Scalar>& cache = segment.cache != nullptr ? *segment.cache : borrow(i, shape, borrowed_format);
      cache.open(segment.start, segment.rows);
    }
  }

  /// Of segment i.
  KvView<Scalar> head(const Segments<Scalar>& segments, Index i, Index head) const {
    if (segments[i].cache != nullptr) return segments[i].cache->head(layer_, head);
    return stocks_[stock_].caches[i].head(0, head);
  }

 private:
  /// Layers that differ in shape may take turns with one PassCaches, so each shape has its own stock.
  struct Stock {
    KvShape shape;
    Format format;
    std::vector<KvCache<Scalar>> caches;
  };

  void check_fits(const KvLayout& layout, KvShape shape) const {
    if (layer_ >= std::ssize(layout.layers) || layout.layers[layer_] != shape)
      throw ShapeError("attention: the cache was made for another model");
  }

  KvCache<Scalar>& borrow(Index i, KvShape shape, Format format) {
    shape.window = 0;  // one pass forgets nothing, so layers that differ only in this share a stock
    const auto fits = [&](const Stock& stock) { return stock.shape == shape && stock.format == format; };
    stock_ = std::ranges::find_if(stocks_, fits) - stocks_.begin();
    if (stock_ == std::ssize(stocks_)) stocks_.push_back({shape, format, {}});
    std::vector<KvCache<Scalar>>& caches = stocks_[stock_].caches;
    while (std::ssize(caches) <= i) caches.emplace_back(KvLayout{.layers = {shape}, .format = format});
    return caches[i];
  }

  std::vector<Stock> stocks_;
  Index stock_ = 0;
  Index layer_ = 0;
};

}  // namespace tinylm
