// What the numeric tests share: seeded matrices, small models, and loops over instruction sets and threads.
#pragma once

#include <vector>

#include "support.hpp"
#include "tinylm/model/config.hpp"
#include "tinylm/tensor/instruction_set.hpp"
#include "tinylm/text/tokenizer.hpp"

namespace tinylm::test {

template <class Scalar = float>
Tensor<Scalar> random_tensor(Index rows, Index cols, Random& random) {
  Tensor<Scalar> tensor(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) tensor(row, col) = static_cast<Scalar>(random.normal());
  }
  return tensor;
}

inline std::vector<TokenId> random_tokens(Index count, Index vocab_size, Random& random) {
  std::vector<TokenId> ids(count);
  for (TokenId& id : ids) id = static_cast<TokenId>(random.below(vocab_size));
  return ids;
}

/// The largest difference between two matrices; infinite if either holds a NaN.
template <class A, class B>
double distance(const A& a, const B& b) {
  REQUIRE(shape_of(a) == shape_of(b));
  double largest = 0;
  for (Index row = 0; row < a.rows(); ++row) {
    for (Index col = 0; col < a.cols(); ++col) {
      const double difference = std::abs(static_cast<double>(a(row, col)) - static_cast<double>(b(row, col)));
      largest = std::max(largest, is_finite(difference) ? difference : 1e300);
    }
  }
  return largest;
}

template <class Check>
void for_each_instruction_set(const Check& check) {
  const std::string_view original = instruction_set().name;
  for (const InstructionSet& set : available_instruction_sets()) {
    INFO("instruction set ", std::string(set.name));
    use_instruction_set(set.name);
    check();
  }
  use_instruction_set(original);
}

/// Sets the thread count for a scope.
class Threads {
 public:
  explicit Threads(int count) { set_thread_count(count); }
  Threads(const Threads&) = delete;
  ~Threads() { set_thread_count(original_); }

 private:
  int original_ = thread_count();
};

/// TinyLM, GPT-2 and Qwen in small: between them they use every option.
inline std::vector<ModelOptions> model_kinds(Index width) {
  return {{.vocab_size = 11, .width = width, .heads = 2, .context = 700},
          {.vocab_size = 11,
           .width = width,
           .heads = 2,
           .context = 700,
           .positions = PositionKind::learned,
           .activation = ActivationKind::gelu_tanh,
           .tied_head = true},
          {.vocab_size = 11,
           .width = width,
           .heads = 6,
           .context = 700,
           .kv_heads = 2,
           .head_size = width / 2,
           .hidden = width + 3,
           .positions = PositionKind::rotary,
           .norm = NormKind::rms,
           .activation = ActivationKind::swiglu,
           .attention_output_bias = false,
           .feed_forward_bias = false,
           .query_key_norm = true,
           .rope_scaling = RopeScaling{.original_context = 32}}};
}

}  // namespace tinylm::test
