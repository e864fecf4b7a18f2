// tinylm-inspect: what a model is made of, where its heads look, and how runs compare.
#include <cstdio>

#include "attention_plot.hpp"
#include "cleaning_report.hpp"
#include "comparison.hpp"
#include "model_flags.hpp"
#include "outputs.hpp"

namespace tinylm {
namespace {

struct InspectFlags {
  ModelFlags model;
  std::optional<std::string> text;
  std::vector<std::string> runs;
  std::string out;
  bool overwrite = false;
  std::optional<Index> layer, head;
  EncodeOptions encoding;

  explicit InspectFlags(CLI::App& app) {
    auto* folder = model.add_to(app);
    app.option_defaults()->group("Attention");
    auto* attention = app.add_option("--attention", text, "Draw each head's attention over this text");
    app.add_option("--layer", layer, "Only this layer, counting from 0")->needs(attention);
    app.add_option("--head", head, "Only this head of a layer, counting from 0")->needs(attention);
    add_prompt_flags(app, encoding);
    app.option_defaults()->group("Runs");
    auto* compare =
        add_list(app, "--compare", runs, "Folders of runs whose losses to draw, in place of MODEL")
            ->excludes(folder, attention, app.get_option("--weights"));
    app.option_defaults()->group("Drawing");
    auto* file = app.add_option("--out", out, "The SVG file to write");
    app.add_flag("--overwrite", overwrite, "Replace a file that is already there")->needs(file);
    attention->needs(file);
    compare->needs(file);
    app.callback([=] {
      if (folder->empty() && compare->empty()) throw CLI::RequiredError("MODEL or --compare");
      if (!file->empty() && attention->empty() && compare->empty())
        throw CLI::RequiresError("--out", "--attention or --compare");
    });
  }
};

void draw_attention(const LanguageModel& model, const InspectFlags& flags) {
  const Config& config = model.network.config();
  check_count("--layer", flags.layer.value_or(0), 0, config.layers - 1);
  check_count("--head", flags.head.value_or(0), 0, config.heads - 1);
  if (flags.text->empty()) throw InputError("--attention needs a text");
  const std::vector<TokenId> tokens = encode_prompt(model, *flags.text, flags.encoding);
  const Index length = std::ssize(tokens);
  if (length > config.context) {
    throw InputError("the text has ", length, " tokens, and the context holds ", config.context);
  }
  const Index heads = flags.head ? 1 : config.heads;
  const Index panels = heads * (flags.layer ? 1 : config.layers);
  constexpr Index most_squares = 500'000;  // about 35 MB
  if (panels * (length * (length + 1) / 2) > most_squares) {
    throw InputError("too much to draw: ", panels, " heads over ", length,
                     " tokens; shorten the text, or choose a --layer or a --head");
  }

  constexpr Index most_columns = 4;
  AttentionPlot plot(*model.tokenizer, tokens, std::min(heads > 1 ? heads : panels, most_columns));
  model.network.visit_attention(tokens, [&](Index layer, Index head, const Tensor<float>& weights) {
    if (flags.layer.value_or(layer) != layer || flags.head.value_or(head) != head) return;
    plot.add_panel(message("layer ", layer, ", head ", head), weights);
  });
  write_file_atomically(flags.out, plot.svg());
}

/// A line for each setting, also for those in a group such as `cleaning`.
void print_configuration(const nlohmann::json& configuration, const std::string& group = "") {
  for (const auto& entry : configuration.items()) {
    const nlohmann::json& value = entry.value();
    if (value.is_object()) {
      print_configuration(value, group + entry.key() + ".");
      continue;
    }
    std::string shown = value.dump();
    if (shown.size() > 80 && value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      shown = message(excerpt(text), " (", count_code_points(text), " characters; see --json)");
    }
    std::printf("%-26s %s\n", (group + entry.key()).c_str(), shown.c_str());
  }
}

/// Returns the same table as JSON.
nlohmann::json print_parameters(const ParameterTable<float>& table) {
  const auto print_row = [&](const std::string& name, const std::string& shape, Index count, Index bytes) {
    std::printf("%-40s %-16s %12td %6.1f%% %12td\n", name.c_str(), shape.c_str(), count,
                100 * static_cast<double>(count) / static_cast<double>(table.count()), bytes);
  };
  std::printf("\n%-40s %-16s %12s %7s %12s\n", "tensor", "shape", "parameters", "share", "bytes");
  nlohmann::json tensors = nlohmann::json::array();
  for (Index id = 0; id < table.size(); ++id) {
    const Parameter<float>& tensor = table[id];
    const auto [rows, cols] = tensor.shape;
    const nlohmann::json shape = tensor.is_vector() ? std::vector{cols} : std::vector{rows, cols};
    print_row(tensor.name, shape.dump(), rows * cols, tensor.bytes());
    tensors.push_back(
        {{"name", tensor.name}, {"shape", shape}, {"parameters", rows * cols}, {"bytes", tensor.bytes()}});
  }
  print_row("total", "", table.count(), table.bytes());
  return tensors;
}

nlohmann::json compare(const InspectFlags& flags) {
  Paths inputs(flags.runs.begin(), flags.runs.end());
  for (const std::string& run : flags.runs) inputs.push_back(std::filesystem::path(run) / log_file);
  check_output_file(flags.out, inputs, flags.overwrite);
  const std::vector<ComparedRun> runs(flags.runs.begin(), flags.runs.end());
  write_file_atomically(flags.out, plot_comparison(runs));
  nlohmann::json list = nlohmann::json::array();
  for (const ComparedRun& run : runs) {
    std::printf("%s: %s\n", run.name.c_str(), run.outcome().c_str());
    list.push_back({{"name", run.name},
                    {"steps", run.losses.back().step},
                    {"best_valid_loss", run.best ? nlohmann::json(*run.best->validation) : nullptr},
                    {"best_step", run.best ? nlohmann::json(run.best->step) : nullptr}});
  }
  return {{"runs", list}};
}

nlohmann::json inspect(const InspectFlags& flags) {
  if (!flags.runs.empty()) return compare(flags);
  if (flags.text) check_output_file(flags.out, {flags.model.folder}, flags.overwrite);
  const LanguageModel model = flags.model.load();
  if (flags.text) draw_attention(model, flags);

  const ModelFolder folder(flags.model.folder);
  nlohmann::json report = config_to_json(model.network.config(), model.text);
  report["model_type"] = folder.read(config_file).at("model_type");
  report["fingerprint"] = folder.fingerprint();
  print_configuration(report);
  report["tensors"] = print_parameters(model.network.parameters());
  report["parameters"] = model.network.parameters().count();
  return report;
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  tinylm::Program program(
      "tinylm-inspect",
      "Prints a model's configuration and parameters, draws its attention, or compares runs.");
  tinylm::InspectFlags flags(program);
  return program.run(argc, argv, [&] { return tinylm::inspect(flags); });
}
