// A training step, and the matrix products that it is made of.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {

nlohmann::json train(const Settings& settings) {
  const BenchShape shape = settings.chosen_shape();
  const Format format = settings.precision.value_or(fastest_training_format());
  Transformer<float> model = settings.network({.format = format});
  const TokenStream text = {random_ids(1 << 20, model.config().vocab_size)};
  TrainingStep<float> step(model, text,
                           {.batch = settings.batch > 0 ? settings.batch : shape.batch,
                            .context = settings.tokens > 0 ? settings.tokens : shape.window,
                            .precision = format});
  Index steps = 0;
  const double seconds = median_seconds(3 * settings.seconds, [&] { step.run(steps++, 3e-4); });
  const double rate = static_cast<double>(step.tokens()) / seconds;
  const double limit =
      peak_operations_per_second(format) / (3 * operations_per_token(model, step.context(), true));
  std::printf(
      "%s: %.2f ms a step of %td tokens, %.0f tokens/s, %.0f%% of the arithmetic limit; peak memory %.0f "
      "MB\n",
      name_of(format), 1e3 * seconds, step.tokens(), rate, 100 * rate / limit,
      static_cast<double>(peak_memory_bytes()) / 1e6);
  return {{"tokens_per_second", rate},
          {"step_ms", 1e3 * seconds},
          {"limit_tokens_per_second", limit},
          {"precision", name_of(format)},
          {"peak_memory_bytes", peak_memory_bytes()}};
}

namespace {

/// The seconds of one product with a weight [outputs, inputs]: forward, then for the input's gradient, then
/// for the weight's. They include packing whatever a training step must pack.
std::array<double, 3> time_products(Format format, Index rows, Shape weight_shape, double budget) {
  const auto random = [](Index height, Index width) {
    return Tensor<float>(Matrix<float>::Random(height, width));
  };
  const Tensor<float> weight = random(weight_shape.rows, weight_shape.cols);
  const Tensor<float> x = random(rows, weight.cols());
  const Tensor<float> dy = random(rows, weight.rows());
  const PackedMatrix<float> packed(format, weight);
  const PackedMatrix<float> transpose(format, weight.transpose());
  Tensor<float> y(rows, weight.rows());
  Tensor<float> dx(rows, weight.cols());
  Tensor<float> d_weight(weight.rows(), weight.cols());
  return {median_seconds(budget, [&] { multiply(x, transpose, y); }),
          median_seconds(budget, [&] { multiply(dy, packed, dx); }), median_seconds(budget, [&] {
            multiply(dy.transpose(), PackedMatrix<float>::scratch(format, x), d_weight, accumulate<float>);
          })};
}

}  // namespace

nlohmann::json matmul(const Settings& settings) {
  const Transformer<float> model(settings.chosen_shape().model, Storage{});
  const Index rows = settings.tokens > 0 ? settings.tokens : 1024;
  std::vector<Format> formats = {Format::f32, Format::bf16};
  if (settings.precision) formats = {*settings.precision};

  nlohmann::json result;
  for (const Format format : formats) {
    const double peak = peak_operations_per_second(format);
    std::printf("\n%s, %td rows, peak %.0f GFLOPS\n%-34s %-14s %13s %13s %13s\n", name_of(format), rows,
                peak / 1e9, "weight", "shape", "y = x W'", "dx = dy W", "dW += dy' x");
    double all_operations = 0;
    double all_seconds = 0;
    for (Index id = 0; id < model.parameters().size(); ++id) {
      const Parameter<float>& weight = model.parameters()[id];
      if (weight.role != Role::head && !(weight.role == Role::matrix && weight.name.starts_with("blocks.0.")))
        continue;
      const auto uses = static_cast<double>(weight.role == Role::head ? 1 : model.config().layers);
      const auto operations = static_cast<double>(2 * rows * weight.shape.rows * weight.shape.cols);
      std::printf("%-34s %-14s", weight.name.c_str(), message(weight.shape).c_str());
      for (const double seconds : time_products(format, rows, weight.shape, settings.seconds / 10)) {
        std::printf(" %7.0f (%2.0f%%)", operations / seconds / 1e9, 100 * operations / seconds / peak);
        result[name_of(format)]["shares_of_peak"][weight.name].push_back(operations / seconds / peak);
        all_operations += uses * operations;
        all_seconds += uses * seconds;
      }
      std::printf("\n");
    }
    const double rate = all_operations / all_seconds;
    std::printf("all products of a step: %.0f GFLOPS, %.0f%% of the peak\n", rate / 1e9, 100 * rate / peak);
    result[name_of(format)].update(
        {{"gflops", rate / 1e9}, {"peak_gflops", peak / 1e9}, {"share_of_peak", rate / peak}});
    result["tokens_per_second"] = static_cast<double>(rows) / all_seconds;
  }
  return result;
}

}  // namespace tinylm::bench
