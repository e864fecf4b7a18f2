// Each layer alone, and the whole model, against central differences in double.
#include "numeric_support.hpp"
#include "tinylm/model/transformer.hpp"
#include "tinylm/train/gradient_check.hpp"

namespace tinylm::test::gradients {

using Values = Tensor<double>;

/// Gains of 1 and biases of 0 would hide mistakes.
void randomize(ParameterTable<double>& table) {
  initialize(table);
  Random random(1);
  for (Index id = 0; id < table.size(); ++id) {
    if (table[id].is_vector())
      table[id].value += 0.3 * random_tensor<double>(1, table[id].shape.cols, random);
  }
}

void check_passes(const GradientCheck& check) {
  INFO("worst tensor: ", check.worst);
  CHECK(check.relative_error < 1e-5);
}

/// Checks a layer's parameters and input under the loss Σ y ∘ dy, for a random dy.
struct LayerCheck {
  ParameterTable<double> table;

  void run(Shape input, Index outputs, const std::function<void(Values& x, Values& y)>& forward,
           const std::function<void(Values& x, Values& dy, Values& dx, Gradients<double>&)>& backward) {
    randomize(table);
    Random random(2);
    Values x = random_tensor<double>(input.rows, input.cols, random), dx(input.rows, input.cols);
    Values dy = random_tensor<double>(input.rows, outputs, random), y(input.rows, outputs);
    const auto loss = [&] {
      forward(x, y);
      return y.cwiseProduct(dy).sum();
    };
    Gradients<double> gradients(table);
    loss();
    backward(x, dy, dx, gradients);
    check_passes(check_gradients(table, gradients, loss));
    check_passes(check_gradient("x", x, dx, loss));
  }
};

TEST_CASE("the gradient check finds a wrong gradient and a NaN") {
  Values x(Matrix<double>::Constant(1, 2, 3));
  const auto loss = [&] { return x.squaredNorm(); };
  CHECK(check_gradient("x", x, Values(2 * x), loss).relative_error < 1e-9);
  CHECK(check_gradient("x", x, Values(2.001 * x), loss).relative_error > 1e-4);
  CHECK(check_gradient("x", x, Values(std::nan("") * x), loss).relative_error > 1);
}

TEST_CASE_FIXTURE(LayerCheck, "gradient: linear") {
  const Linear<double> layer(table, "layer", 5, 37);
  run(
      {3, 5}, 37, [&](auto& x, auto& y) { layer.forward(x, y); },
      [&](auto& x, auto& dy, auto& dx, auto& gradients) { layer.backward(x, dy, dx, gradients); });
}

TEST_CASE("gradient: LayerNorm and RMSNorm, over a row and over each head") {
  for (const NormKind kind : {NormKind::layer, NormKind::rms}) {
    for (const Index size : {36, 12}) {
      LayerCheck check;
      const Norm<double> layer(check.table, "layer", size, kind);
      Norm<double>::Activations saved;
      check.run(
          {3, 36}, 36, [&](auto& x, auto& y) { layer.forward(x, saved, y); },
          [&](auto&, auto& dy, auto& dx, auto& gradients) { layer.backward(saved, dy, dx, gradients); });
    }
  }
}

TEST_CASE("gradient: feed-forward with each activation") {
  for (const ActivationKind kind :
       {ActivationKind::gelu, ActivationKind::gelu_tanh, ActivationKind::swiglu}) {
    LayerCheck check;
    const FeedForward<double> layer(check.table, "layer", {4, 9, kind});
    FeedForward<double>::Activations saved;
    check.run(
        {3, 4}, 4, [&](auto& x, auto& y) { layer.forward(x, saved, y); },
        [&](auto& x, auto& dy, auto& dx, auto& gradients) { layer.backward(x, saved, dy, dx, gradients); });
  }
}

TEST_CASE_FIXTURE(LayerCheck, "gradient: embedding, with a repeated id") {
  const Embedding<double> layer(table, "layer", 6, 4);
  const std::vector<TokenId> ids = {2, 5, 2};
  run(
      {3, 1}, 4, [&](auto&, auto& y) { layer.forward(ids, y); },
      [&](auto&, auto& dy, auto&, auto& gradients) { layer.backward(ids, dy, gradients); });
}

TEST_CASE_FIXTURE(LayerCheck, "gradient: sinusoidal and rotary positions, and dropout") {
  const SinusoidalPositions<double> sinusoidal(12);
  const RotaryPositions<double> rotary(6, 100);
  const Dropout<double> dropout(0.3);
  const std::vector<Position> positions = {0, 1, 50};
  run(
      {3, 12}, 12,
      [&](auto& x, auto& y) {
        sinusoidal.add_to(positions, y = x);
        rotary.forward(positions, y);
        dropout.forward(y, 7);
      },
      [&](auto&, auto& dy, auto& dx, auto&) {
        dropout.backward(dx = dy, 7);
        rotary.backward(positions, dx);
      });
}

TEST_CASE("gradient: attention and the block, on ragged sequences") {
  const Segments<double> segments = {1, 5, 3};
  for (ModelOptions options : model_kinds(4)) {
    options.dropout = 0.2;
    const BlockOptions block_options = Config(options).block_options(0);
    Block<double>::Activations saved;
    LayerCheck alone, whole;
    const Attention<double> attention(alone.table, "layer", block_options.attention);
    alone.run(
        {9, 4}, 4, [&](auto& x, auto& y) { attention.forward(x, segments, saved.attention, y); },
        [&](auto& x, auto& dy, auto& dx, auto& gradients) {
          attention.backward(x, segments, saved.attention, dy, dx, gradients);
        });
    const Block<double> block(whole.table, "layer", block_options);
    whole.run(
        {9, 4}, 4, [&](auto& x, auto& y) { block.forward(y = x, segments, saved, 5); },
        [&](auto&, auto& dy, auto& dx, auto& gradients) {
          block.backward(dx = dy, segments, saved, gradients, 5);
        });
  }
}

TEST_CASE_FIXTURE(LayerCheck, "gradient: grouped attention across several tiles") {
  const Attention<double> layer(table, "layer",
                                {.width = 1, .heads = 3, .kv_heads = 1, .head_size = 2, .rope_theta = 100});
  const Segments<double> segments = {270};
  Attention<double>::Activations saved;
  run(
      {270, 1}, 1, [&](auto& x, auto& y) { layer.forward(x, segments, saved, y); },
      [&](auto& x, auto& dy, auto& dx, auto& gradients) {
        layer.backward(x, segments, saved, dy, dx, gradients);
      });
}

TEST_CASE_FIXTURE(LayerCheck, "gradient: head and cross-entropy, across chunks and with ignored targets") {
  const OutputHead<double> head(table.add("head", Role::head, {7, 2}, 2));
  Random random(3);
  std::vector<TokenId> targets = random_tokens(300, 7, random);
  targets[1] = targets[299] = ignored_target;
  run(
      {300, 2}, 1, [&](auto& x, auto& y) { y(0, 0) = head.loss(x, targets).sum; },
      [&](auto& x, auto& dy, auto& dx, auto& gradients) {
        CHECK(head.loss_and_backward(x, targets, dx, gradients).targets == 298);
        dx *= dy(0, 0);
        gradients[0] *= dy(0, 0);
      });
}

TEST_CASE("gradient: the whole model, of each kind") {
  for (ModelOptions options : model_kinds(4)) {
    options.context = 6;
    options.dropout = 0.1;
    Transformer<double> model(options, Storage{});
    randomize(model.parameters());
    Batch<double> batch;
    batch.add_example(std::vector{1, 4, 4, 9, 0}, std::vector{4, 4, ignored_target, 0, 10});
    batch.add_example(std::vector{7, 2}, std::vector{2, 3}).seed = 9;
    Workspace<double> workspace;
    Gradients<double> gradients(model.parameters());
    model.loss_and_backward(batch, workspace, gradients);
    Gradients<double> unused(model.parameters());  // only a training pass drops values
    check_passes(check_gradients(model.parameters(), gradients,
                                 [&] { return model.loss_and_backward(batch, workspace, unused).sum; }));
  }
}

}  // namespace tinylm::test::gradients
