// A config.json of ours or of transformers, beside a fixture's weights. A model that loads can be run, and
// its configuration comes back from a save.
#include "fuzz.hpp"
#include "tinylm/io/load.hpp"

namespace tinylm::fuzz {
namespace {

/// run.sh has put each family's weights into a folder of its name.
std::filesystem::path folder_for(std::string_view config) {
  for (const char* family : enum_names<Family>) {
    if (config.contains(family)) return family;
  }
  return own_model_type;
}

}  // namespace

void try_input(std::string_view input) {
  const std::filesystem::path file = write(folder_for(input) / config_file, input);
  unless_refused([&] { return Config(read_model_options(file)); });
  const std::optional<LanguageModel> model = unless_refused([&] { return load(file.parent_path()); });
  if (!model) return;

  const nlohmann::json saved = config_to_json(model->network.config(), model->text);
  const ModelDescription copy = config_from_json(parse_json(saved.dump(), "copy"));
  require(copy.options == model->network.config() && config_to_json(copy.options, copy.text) == saved,
          "a configuration comes back from a save");

  Workspace<float> workspace;
  const std::vector<TokenId> ids = {4, 5};
  unless_refused([&] { return model->network.logits(Batch<float>().add(ids), workspace).sum(); });
}

}  // namespace tinylm::fuzz
