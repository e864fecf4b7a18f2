// The classic model against plain PyTorch. reference/make_pytorch_fixture.py has the same settings.
#include "reference_values.hpp"

namespace tinylm::test::pytorch_test {

struct ClassicModel {
  ClassicModel() {
    table.allocate();
    for (Index id = 0; id < table.size(); ++id) table[id].assign(stored("initial." + table[id].name));
    for (Index row = 0; row < 3; ++row) {
      batch.add_example(read_ids(file, "tokens", row), read_ids(file, "targets", row));
    }
  }

  Matrix<float> stored(const std::string& name) const { return read_matrix(file, name); }

  void check_matches(const Matrix<float>& ours, const std::string& name) const {
    CHECK_MESSAGE(largest_difference(ours, stored(name)) < reference_tolerance, name);
  }

  const SafetensorsReader file{fixture("pytorch.safetensors")};
  Transformer<float> model{{.vocab_size = 23, .width = 12, .heads = 3, .layers = 2, .context = 19},
                           Storage{}};
  ParameterTable<float>& table = model.parameters();
  Batch<float> batch;
  Workspace<float> workspace;
};

TEST_CASE_FIXTURE(ClassicModel, "logits, loss and every gradient match PyTorch") {
  check_matches(model.logits(batch, workspace), "logits");
  CHECK(std::abs(model.loss(batch, workspace).mean() - stored("loss")(0)) < reference_tolerance);

  Gradients<float> gradients(table);
  const Loss loss = model.loss_and_backward(batch, workspace, gradients);
  CHECK(loss.targets == 3 * 19 - 5);
  CHECK(std::abs(loss.mean() - stored("loss")(0)) < reference_tolerance);
  for (Index id = 0; id < table.size(); ++id) {
    check_matches(gradients[id] / static_cast<float>(loss.targets), "gradient." + table[id].name);
  }
}

TEST_CASE_FIXTURE(ClassicModel, "three steps of AdamW with clipping match PyTorch") {
  constexpr double max_norm = 0.5;
  Adam<float> optimizer(table, {.beta2 = 0.95, .epsilon = 1e-4, .weight_decay = 0.1});
  GradientAccumulator<float> accumulator(model, 1);
  for (Index step = 0; step < 3; ++step) {
    accumulator.add(1, [&](Index, Batch<float>& part) { part = batch; });
    const auto total = accumulator.finish();
    CHECK(std::abs(total.gradient_norm - stored("gradient_norms")(step)) < reference_tolerance);
    CHECK(total.gradient_norm > max_norm);  // or else clipping goes untested
    optimizer.step(accumulator.gradients(), 0.01,
                   total.scale * clipping_factor(total.gradient_norm, max_norm));
  }
  for (Index id = 0; id < table.size(); ++id) check_matches(table[id].value, "trained." + table[id].name);
}

}  // namespace tinylm::test::pytorch_test
