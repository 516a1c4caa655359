// Attention as two matrix products with a softmax between them.
//
// A query's scores for all of its keys are kept at once. Integer sums are exact, and float sums
// take their terms in an order that positions alone decide. So the result does not depend on how
// the keys are cut into spans, on where they lie, or on which rows share the tile.
#pragma once

#include "kernels/cpu/vector/product.h"
#include "kernels/cpu/vector/quantize.h"
#include "kernels/cpu/vector/rows.h"

REPARTEE_BEGIN_VECTOR_CODE

// In int16, a query or key has length kMaxShort and a value kValueLength, and a query's weights
// add up to at most kWeightBudget before rounding, which at worst doubles them. No sum overflows.
constexpr float kValueLength = 4095;
constexpr float kWeightBudget = 8 * kMaxShort;

// Rounds a head to `length` if the elements are integers, and returns its scale.
template <typename Element>
HWY_INLINE float EncodeHead(const float* head, int size, float length, Element* out) {
  if constexpr (std::is_same_v<Element, float>) {
    std::copy_n(head, size, out);
    return 1;
  } else {
    const float scale = std::sqrt(SumOfSquares(head, size)) / length + kMinStep;
    if (!std::isfinite(scale)) {
      std::fill_n(out, size, 0);
      return std::numeric_limits<float>::quiet_NaN();
    }
    const float factor = 1 / scale;
    for (int i = 0; i < size; ++i) {
      out[i] = static_cast<int16_t>(head[i] * factor + std::copysign(0.5F, head[i]));
    }
    return scale;
  }
}

template <typename Element>
void StoreHead(const float* key, const float* value, const KvPages& cache, int slot) {
  constexpr int kPerWord = 4 / sizeof(Element);
  const int page = slot / kPageSize;
  const int place = slot % kPageSize;
  const int size = cache.head_size;
  Element encoded[kMaxHeadSize];

  cache.header(page)->key_scales[place] = EncodeHead(key, size, kMaxShort, encoded);
  Element* keys = cache.keys<Element>(page) + place * kPerWord;
  for (int channel = 0; channel < size; channel += kPerWord) {
    std::copy_n(encoded + channel, kPerWord, keys + channel * kPageSize);
  }

  cache.header(page)->value_scales[place] = EncodeHead(value, size, kValueLength, encoded);
  std::fill(encoded + size, encoded + cache.padded_head_size(), 0);
  Element* values =
      cache.values<Element>(page) + place / kPerWord * kPerWord * kPanelWidth + place % kPerWord;
  for (int first = 0; first < size; first += kPanelWidth) {
    for (int i = 0; i < kPanelWidth; ++i) {
      values[first * kPageSize + i * kPerWord] = encoded[first + i];
    }
  }
}

inline void StoreKv(const float* key, const float* value, const KvPages& cache, int slot) {
  (cache.int16 ? StoreHead<int16_t> : StoreHead<float>)(key, value, cache, slot);
}

// Running sums over a query's keys, one for each position modulo kPageSize.
struct PositionSums {
  Floats places[kPanelVectors];
  int base_position = 0;

  HWY_INLINE PositionSums() {
    for (Floats& vector : places) vector = hn::Zero(kFloats);
  }

  // Lines the sums up with pages whose place 0 has this position.
  HWY_INLINE void AlignTo(int position) {
    const int shift = (position - base_position) & (kPageSize - 1);
    base_position = position;
    if (shift == 0) return;
    float twice[2 * kPageSize];
    REPARTEE_FOR_TILE(copy, v, 2) Store(places[v], twice + copy * kPageSize + v * kLanes);
    REPARTEE_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) places[v] = Load(twice + shift + v * kLanes);
  }

  HWY_INLINE float Total() {
    AlignTo(0);
    Floats total = places[0];
    for (int v = 1; v < kPanelVectors; ++v) total = hn::Add(total, places[v]);
    return SumOf(total);
  }
};

template <typename Isa, typename Words>
class TileAttention {
 public:
  explicit TileAttention(const AttentionTile& tile)
      : tile_(tile),
        cache_(tile.cache),
        columns_(tile.columns),
        channels_(cache_.padded_head_size()),
        scores_(reinterpret_cast<float*>(tile.scratch)),
        weights_(reinterpret_cast<Element*>(scores_ + tile.query_count() * columns_)),
        sums_(reinterpret_cast<Sum*>(weights_ + tile.query_count() * columns_)),
        queries_(reinterpret_cast<Element*>(sums_ + tile.query_count() * channels_)),
        scales_(reinterpret_cast<float*>(queries_ + tile.query_count() * channels_)) {}

  void Run() {
    const int size = cache_.head_size;
    const int group = tile_.group;
    for (int q = 0; q < tile_.query_count(); ++q) {
      const float* query = tile_.queries + q / group * tile_.query_stride + q % group * size;
      scales_[q] = tile_.query_scale * EncodeHead(query, size, kMaxShort, queries_ + q * channels_);
    }
    for (int s = 0; s < tile_.segment_count; ++s) ScoreSegment(s);
    for (int q = 0; q < tile_.query_count(); ++q) scales_[q] = Softmax(q);

    std::fill_n(sums_, tile_.query_count() * channels_, 0);
    for (int s = 0; s < tile_.segment_count; ++s) SumValues(tile_.segments[s]);
    for (int q = 0; q < tile_.query_count(); ++q) {
      float* out = tile_.out + q / group * tile_.out_stride + q % group * size;
      const float scale = scales_[q];
      for (int i = 0; i < size; ++i) out[i] = static_cast<float>(sums_[q * channels_ + i]) * scale;
    }
  }

 private:
  using Element = typename Words::Element;
  using Sum = typename Words::Sum;
  using Vector = typename Words::Vector;
  static constexpr hn::DFromV<Vector> kSums{};
  static constexpr int kPerWord = Words::kPerWord;
  // Their values and weights stay in the first-level cache while every query takes its turn.
  static constexpr int kPagesAtOnce = 8;

  // Scores one page of keys.
  struct KeyProduct {
    const TileAttention& self;
    int page;
    int column;
    Prefetcher next_page;

    template <int kRows>
    HWY_NOINLINE void Tile(int q) {
      next_page.Advance();
      const KvPages& cache = self.cache_;
      Vector sums[kRows][kPanelVectors];
      REPARTEE_FOR_TILE(r, v, kRows) sums[r][v] = hn::Zero(kSums);
      MultiplyWords<Words>(self.queries_ + q * self.channels_, self.channels_,
                           cache.keys<Element>(page), cache.head_size / kPerWord, sums);
      const float* key_scales = cache.header(page)->key_scales;
      const float* query_scales = self.scales_ + q;
      const int64_t columns = self.columns_;
      float* scores = self.scores_ + q * columns + column;
      REPARTEE_FOR_TILE(r, v, kRows) {
        const Floats scale = hn::Mul(Load(key_scales + v * kLanes), Splat(query_scales[r]));
        Store(hn::Mul(Words::ToFloats(sums[r][v]), scale), scores + r * columns + v * kLanes);
      }
    }
  };

  // Adds up kPanelWidth channels of the values on some of a segment's pages.
  struct ValueProduct {
    const TileAttention& self;
    const Segment& segment;
    int first_page;
    int end_page;
    int channel;

    template <int kRows>
    HWY_NOINLINE void Tile(int q) {
      const int64_t channels = self.channels_;
      Sum* totals = self.sums_ + q * channels + channel;
      const Element* weights = self.weights_ + q * self.columns_ + segment.column;
      Vector sums[kRows][kPanelVectors];
      REPARTEE_FOR_TILE(r, v, kRows) {
        sums[r][v] = hn::LoadU(kSums, totals + r * channels + v * kLanes);
      }
      const KvPages cache = self.cache_;
      for (int p = first_page; p < end_page; ++p) {
        // Places outside the segment have no weight, but a float32 there may be NaN.
        const int begin = kPerWord == 1 && p == 0 ? segment.begin : 0;
        const int end =
            kPerWord == 1 ? std::min(segment.end - p * kPageSize, kPageSize) : kPageSize;
        const Element* values = cache.values<Element>(segment.pages[p]) + channel * kPageSize;
        MultiplyWords<Words>(weights + p * kPageSize + begin, self.columns_,
                             values + begin * kPanelWidth, (end - begin) / kPerWord, sums);
      }
      REPARTEE_FOR_TILE(r, v, kRows) {
        hn::StoreU(sums[r][v], kSums, totals + r * channels + v * kLanes);
      }
    }
  };

  void ScoreSegment(int index) {
    const Segment& segment = tile_.segments[index];
    const Segment& following = tile_.segments[std::min(index + 1, tile_.segment_count - 1)];
    const int first = segment.first_row * tile_.group;
    const int end = segment.end_row * tile_.group;
    for (int p = 0; p < segment.page_count(); ++p) {
      const int next = p + 1 < segment.page_count() ? segment.pages[p + 1] : following.pages[0];
      KeyProduct job{*this, segment.pages[p], segment.column + p * kPageSize,
                     Prefetcher(cache_.header(next), cache_.head_bytes(),
                                CeilDiv(end - first, Isa::kWordRows))};
      ForEachTile<Isa::kWordRows>(job, first, end);
    }
  }

  void SumValues(const Segment& segment) {
    for (int p = 0; p < segment.page_count(); p += kPagesAtOnce) {
      const int end_page = std::min(p + kPagesAtOnce, segment.page_count());
      for (int channel = 0; channel < channels_; channel += kPanelWidth) {
        ValueProduct job{*this, segment, p, end_page, channel};
        ForEachTile<Isa::kWordRows>(job, segment.first_row * tile_.group,
                                    segment.end_row * tile_.group);
      }
    }
  }

  // Hides the places that query `q` may not see, biases the rest, and returns the largest score.
  // The bias is taken relative to that of far keys, which then need none.
  HWY_INLINE float MaskAndBias(int q, const Segment& segment, float* scores) const {
    const int own_place = tile_.rows[q / tile_.group].position - segment.base_position;
    const int visible = std::clamp(own_place + 1, segment.begin, segment.end);
    const int padded = segment.page_count() * kPageSize;
    std::fill(scores, scores + segment.begin, -kInfinity);
    std::fill(scores + visible, scores + padded, -kInfinity);
    if (tile_.distance_bias != nullptr) {
      const float* bias = tile_.distance_bias + q % tile_.group * tile_.distances;
      const int far = tile_.distances - 1;
      for (int place = std::max(segment.begin, own_place - far + 1); place < visible; ++place) {
        scores[place] += bias[own_place - place] - bias[far];
      }
    }
    Floats largest = Splat(-kInfinity);
    for (int place = 0; place < padded; place += kLanes) {
      largest = hn::Max(largest, Load(scores + place));
    }
    return MaxOf(largest);
  }

  // Turns a query's scores into weights, and returns the factor that its weighted sum then needs.
  float Softmax(int q) {
    const int row = q / tile_.group;
    const Segment* segments[kMaxSpansPerRow];
    int count = 0;
    for (int s = 0; s < tile_.segment_count && count < kMaxSpansPerRow; ++s) {
      const Segment& segment = tile_.segments[s];
      if (segment.first_row <= row && row < segment.end_row) segments[count++] = &segment;
    }
    float* scores = scores_ + q * columns_;
    float extra_logit = tile_.zero_logit ? 0 : -kInfinity;
    if (tile_.distance_bias != nullptr) {
      extra_logit -= tile_.distance_bias[(q % tile_.group + 1) * tile_.distances - 1];
    }
    float peak = extra_logit;
    for (int s = 0; s < count; ++s) {
      peak = std::max(peak, MaskAndBias(q, *segments[s], scores + segments[s]->column));
    }

    // A weight is a key's probability times its value's scale.
    const KvPages cache = cache_;
    PositionSums probabilities;
    PositionSums weights;
    Floats heaviest = hn::Zero(kFloats);
    for (int s = 0; s < count; ++s) {
      const Segment segment = *segments[s];
      probabilities.AlignTo(segment.base_position);
      weights.AlignTo(segment.base_position);
      for (int p = 0; p < segment.page_count(); ++p) {
        const float* value_scales = cache.header(segment.pages[p])->value_scales;
        REPARTEE_UNROLL
        for (int v = 0; v < kPanelVectors; ++v) {
          float* place = scores + segment.column + p * kPageSize + v * kLanes;
          const Floats probability = Exp(hn::Sub(Load(place), Splat(peak)));
          const Floats weight =
              hn::IfThenZeroElse(hn::Eq(probability, hn::Zero(kFloats)),
                                 hn::Mul(probability, Load(value_scales + v * kLanes)));
          probabilities.places[v] = hn::Add(probabilities.places[v], probability);
          weights.places[v] = hn::Add(weights.places[v], weight);
          heaviest = hn::Max(heaviest, weight);
          Store(weight, place);
        }
      }
    }

    float step = 1;
    if constexpr (kPerWord == 2) {
      step = std::max(weights.Total() / kWeightBudget, MaxOf(heaviest) / kMaxShort) + kMinStep;
    }
    for (int s = 0; s < count; ++s) {
      const int64_t first = q * columns_ + segments[s]->column;
      EncodeWeights(scores_ + first, segments[s]->page_count() * kPageSize, step, weights_ + first);
    }
    return step / (probabilities.Total() + (tile_.zero_logit ? std::exp(extra_logit - peak) : 0));
  }

  static HWY_INLINE void EncodeWeights(const float* weights, int count, float step, Element* out) {
    if constexpr (kPerWord == 1) {
      std::copy_n(weights, count, out);
    } else {
      // Adding 2^23 rounds, and leaves the integer in the low bits.
      const float factor = 1 / step;
      for (int i = 0; i < count; ++i) {
        out[i] = static_cast<int16_t>(std::bit_cast<int32_t>(weights[i] * factor + 0x1p23F));
      }
    }
  }

  const AttentionTile& tile_;
  const KvPages cache_;
  const int64_t columns_;
  const int64_t channels_;
  float* const scores_;     // [queries][columns_]
  Element* const weights_;  // [queries][columns_]
  Sum* const sums_;         // [queries][channels_]
  Element* const queries_;  // [queries][channels_]
  float* const scales_;     // [queries]: of the encoded query, and later of its sums.
};

template <typename Isa>
void Attend(const AttentionTile& tile) {
  if (tile.cache.int16) {
    TileAttention<Isa, PairWords<Isa>>(tile).Run();
  } else {
    TileAttention<Isa, FloatWords>(tile).Run();
  }
}

REPARTEE_END_VECTOR_CODE
