// Matrix products in tiles of a few rows by one panel. An instruction set supplies an `Isa`:
//
//   kByteRows, kWordRows          The rows of a tile that its registers hold.
//   StartBlock(block)             Sums that cancel kWeightOffset, in a form of its own.
//   AddBytes(sums, weights, row)  Adds each lane's four products of unsigned by signed bytes.
//   EndBlock(sums, multipliers)   The sums times kLanes multipliers, as floats.
//   AddPairs(sums, a, b)          Adds each lane's two products of int16 to 32-bit sums.
#pragma once

#include "kernels/cpu/vector/simd.h"

REPARTEE_BEGIN_VECTOR_CODE

// Arithmetic on 32-bit words of one float32 each.
struct FloatWords {
  using Element = float;
  using Sum = float;
  using Vector = Floats;
  static constexpr int kPerWord = 1;

  static HWY_INLINE Floats SplatLeft(const float* word) { return Splat(*word); }
  static HWY_INLINE Floats LoadRight(const float* words) { return Load(words); }
  static HWY_INLINE Floats LoadRight(const hwy::bfloat16_t* values) {
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<hwy::bfloat16_t, FloatTag>(), values));
  }
  static HWY_INLINE Floats Add(Floats sums, Floats a, Floats b) { return hn::MulAdd(a, b, sums); }
  static HWY_INLINE Floats ToFloats(Floats sums) { return sums; }
};

// Arithmetic on words of two int16 each.
template <typename Isa>
struct PairWords {
  using Element = int16_t;
  using Sum = int32_t;
  using Vector = Ints;
  static constexpr int kPerWord = 2;

  static HWY_INLINE Ints SplatLeft(const int16_t* word) { return SplatWord(word); }
  static HWY_INLINE Ints LoadRight(const int16_t* words) { return LoadWords(words); }
  static HWY_INLINE Ints Add(Ints sums, Ints a, Ints b) { return Isa::AddPairs(sums, a, b); }
  static HWY_INLINE Floats ToFloats(Ints sums) { return hn::ConvertTo(kFloats, sums); }
};

// Runs the next statement for each vector of a tile, in unrolled loops.
// NOLINTBEGIN(bugprone-macro-parentheses): `row` and `vector` are names that it declares.
#define REPARTEE_FOR_TILE(row, vector, rows) \
  REPARTEE_UNROLL                            \
  for (int row = 0; row < (rows); ++row)     \
  REPARTEE_UNROLL for (int vector = 0; vector < kPanelVectors; ++vector)
// NOLINTEND(bugprone-macro-parentheses)

// sums += left * right, where `left` is [kRows][words] and `right` is [words][kPanelWidth]. Takes
// kRun words at a time in straight-line code, then the rest singly.
template <typename Words, int kRun = 8, int kRows, typename Right>
HWY_INLINE void MultiplyWords(const typename Words::Element* left, int64_t left_stride,
                              const Right* right, int words,
                              typename Words::Vector (&sums)[kRows][kPanelVectors]) {
  constexpr int kPerWord = Words::kPerWord;
  for (; words >= kRun; words -= kRun) {
    REPARTEE_UNROLL
    for (int word = 0; word < kRun; ++word) {
      REPARTEE_FOR_TILE(r, v, kRows) {
        sums[r][v] = Words::Add(sums[r][v], Words::SplatLeft(left + r * left_stride),
                                Words::LoadRight(right + v * kLanes * kPerWord));
      }
      left += kPerWord;
      right += kPanelWidth * kPerWord;
    }
  }
  if constexpr (kRun > 1) MultiplyWords<Words, 1>(left, left_stride, right, words, sums);
}

template <typename Weight>
struct FloatProduct {
  const PanelProduct& product;

  template <int kRows>
  void Tile(int row) {
    const PackedMatrix& matrix = product.matrix;
    Floats sums[kRows][kPanelVectors];
    REPARTEE_FOR_TILE(r, v, kRows) {
      sums[r][v] = Load(matrix.header(product.panel)->biases + v * kLanes);
    }
    MultiplyWords<FloatWords>(product.values + int64_t{row} * matrix.inputs, matrix.inputs,
                              matrix.weights<Weight>(product.panel), matrix.inputs, sums);
    REPARTEE_FOR_TILE(r, v, kRows) {
      Store(sums[r][v], product.out + (row + r) * product.out_stride + v * kLanes);
    }
  }
};

template <typename Isa>
struct Int8Product {
  const PanelProduct& product;
  Prefetcher next_panel;

  template <int kRows>
  HWY_NOINLINE void Tile(int row) {
    const int64_t blocks = product.matrix.blocks();
    const QuantizedBlock* block = product.blocks + row * blocks;
    const uint32_t* weights = product.matrix.template weights<uint32_t>(product.panel);
    const int16_t* multipliers = product.matrix.multipliers(product.panel);
    Prefetcher prefetcher = next_panel;
    // Another core may hold the outputs' lines, and can hand them over during the arithmetic.
    float* out = product.out + row * product.out_stride;
    for (int r = 0; r < kRows; ++r) __builtin_prefetch(out + r * product.out_stride, /*rw=*/1);

    Floats totals[kRows][kPanelVectors];
    REPARTEE_FOR_TILE(r, v, kRows) totals[r][v] = hn::Zero(kFloats);
    for (const QuantizedBlock* end = block + blocks; block != end; ++block) {
      prefetcher.Advance();
      Ints sums[kRows][kPanelVectors];
      REPARTEE_FOR_TILE(r, v, kRows) sums[r][v] = Isa::StartBlock(block[r * blocks]);
      REPARTEE_UNROLL
      for (int word = 0; word < kBlockWords; ++word) {
        REPARTEE_FOR_TILE(r, v, kRows) {
          sums[r][v] = Isa::AddBytes(sums[r][v], LoadWords(weights + v * kLanes),
                                     SplatWord(block[r * blocks].words + word));
        }
        weights += kPanelWidth;
      }
      REPARTEE_FOR_TILE(r, v, kRows) {
        totals[r][v] = hn::MulAdd(Isa::EndBlock(sums[r][v], multipliers + v * kLanes),
                                  Splat(block[r * blocks].scale), totals[r][v]);
      }
      multipliers += kPanelWidth;
    }
    next_panel = prefetcher;

    const PackedMatrix::PanelHeader& header = *product.matrix.header(product.panel);
    REPARTEE_FOR_TILE(r, v, kRows) {
      Store(hn::MulAdd(totals[r][v], Load(header.scales + v * kLanes),
                       Load(header.biases + v * kLanes)),
            out + r * product.out_stride + v * kLanes);
    }
  }
};

// For an Isa whose block sums are plain 32-bit integers.
struct WideBlockSums {
  static HWY_INLINE Floats EndBlock(Ints sums, const int16_t* multipliers) {
    const Ints widened = hn::PromoteTo(kInts, hn::LoadU(kShorts, multipliers));
    return hn::Mul(hn::ConvertTo(kFloats, sums), hn::ConvertTo(kFloats, widened));
  }
};

template <typename Isa>
void Multiply(const PanelProduct& product) {
  const PackedMatrix& matrix = product.matrix;
  if (matrix.encoding == Encoding::kInt8) {
    const int tiles = CeilDiv(product.rows, Isa::kByteRows);
    Int8Product<Isa> job{product, Prefetcher(matrix.header(product.panel + 1), matrix.panel_bytes(),
                                             tiles * matrix.blocks())};
    ForEachTile<Isa::kByteRows>(job, 0, product.rows);
  } else if (matrix.encoding == Encoding::kBf16) {
    FloatProduct<hwy::bfloat16_t> job{product};
    ForEachTile<Isa::kWordRows>(job, 0, product.rows);
  } else {
    FloatProduct<float> job{product};
    ForEachTile<Isa::kWordRows>(job, 0, product.rows);
  }
}

REPARTEE_END_VECTOR_CODE
