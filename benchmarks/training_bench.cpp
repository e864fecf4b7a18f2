// A training step, and the matrix products that it is made of.
#include <cstdio>

#include "bench.hpp"

namespace tinylm::bench {

namespace {

/// A token's arithmetic in each operation that is made of products, counted as the formulas have it.
std::map<std::string_view, double> operations_by_name(const Transformer<float>& model, Index length) {
  const Config& config = model.config();
  const auto head = static_cast<double>(2 * config.vocab_size * config.width);
  const double blocks = operations_per_token(model, 0, true) - head;
  const double attention = operations_per_token(model, length, true) - blocks - head;
  return {{"head products", 3 * head},
          {"block products", 3 * blocks},
          {"attention", attention},
          {"attention, backward", 2 * attention}};
}

/// `peak_seconds(operation)` is the time in which the hardware could do its arithmetic, or 0.
nlohmann::json print_operations(const Profile& profile, Index steps, const auto& peak_seconds) {
  std::multimap<double, std::string_view, std::greater<>> slowest;
  double total = 0;
  for (const auto& [operation, seconds] : profile.seconds()) {
    slowest.emplace(seconds / static_cast<double>(steps), operation);
    total += seconds / static_cast<double>(steps);
  }
  nlohmann::json table;
  std::printf("%-32s %9s %8s %8s\n", "operation", "ms", "of step", "of peak");
  for (const auto& [seconds, operation] : slowest) {
    const std::string name(operation);
    std::printf("%-32s %9.2f %7.1f%%", name.c_str(), 1e3 * seconds, 100 * seconds / total);
    table[name]["ms"] = 1e3 * seconds;
    if (const double share = peak_seconds(operation) / seconds; share > 0) {
      std::printf(" %7.0f%%", 100 * share);
      table[name]["share_of_peak"] = share;
    }
    std::printf("\n");
  }
  return table;
}

Speed time_steps(TrainingStep<float>& step, const Transformer<float>& model, double budget) {
  Index steps = 0;
  const double seconds = median_seconds(budget, [&] { step.run(steps++, 3e-4); });
  return {static_cast<double>(step.tokens()) / seconds,
          peak_operations_per_second(model.parameters().storage().format) /
              (3 * operations_per_token(model, step.context(), true))};
}

}  // namespace

Speed train_speed(Transformer<float>& model, const BenchShape& shape, double seconds) {
  const TokenStream text = {random_ids(1 << 20, model.config().vocab_size)};
  TrainingStep<float> step(model, text, {.batch = shape.batch, .context = shape.window});
  return time_steps(step, model, seconds);
}

nlohmann::json train(const Settings& settings) {
  const BenchShape shape = settings.chosen_shape();
  const Format format = settings.precision.value_or(fastest_training_format());
  Transformer<float> model = settings.network({.format = format});
  const TokenStream text = {random_ids(1 << 20, model.config().vocab_size)};
  TrainingStep<float> step(model, text,
                           {.batch = settings.batch > 0 ? settings.batch : shape.batch,
                            .context = settings.tokens > 0 ? settings.tokens : shape.window,
                            .muon = settings.uses_muon ? std::optional(MuonOptions()) : std::nullopt,
                            .precision = format});
  const auto [rate, limit] = time_steps(step, model, 3 * settings.seconds);
  const auto tokens = static_cast<double>(step.tokens());
  const double seconds = tokens / rate;
  const double peak = limit * 3 * operations_per_token(model, step.context(), true);

  const Profile profile;
  const auto profiled_steps = static_cast<Index>(std::ceil(0.75 * settings.seconds / seconds));
  for (Index i = 0; i < profiled_steps; ++i) step.run(i, 3e-4);
  auto operations = operations_by_name(model, step.context());
  const nlohmann::json table = print_operations(
      profile, profiled_steps, [&](std::string_view name) { return tokens * operations[name] / peak; });
  std::printf(
      "%s: %.2f ms a step of %td tokens, %.0f tokens/s, %.0f%% of the arithmetic limit; peak memory %.0f "
      "MB\n",
      name_of(format), 1e3 * seconds, step.tokens(), rate, 100 * rate / limit,
      static_cast<double>(peak_memory_bytes()) / 1e6);
  return {
      {"tokens_per_second", rate},    {"step_ms", 1e3 * seconds}, {"limit_tokens_per_second", limit},
      {"precision", name_of(format)}, {"operations", table},      {"peak_memory_bytes", peak_memory_bytes()}};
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
      const bool is_in_first_block = weight.role == Role::matrix && weight.name.starts_with("blocks.0.");
      if (weight.role != Role::head && !is_in_first_block) continue;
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
