// tinylm-convert: saves a model with other weights, or for transformers.
#include <cstdio>

#include "model_flags.hpp"
#include "outputs.hpp"

int main(int argc, char** argv) {
  using namespace tinylm;
  Program program("tinylm-convert", "Saves a model in another format.");
  ModelFlags model_flags;
  std::string out;
  std::string format = "tinylm";
  bool overwrite = false;
  model_flags.add_to(program)->required();
  program.add_option("--out", out, "Folder to write")->required();
  program.add_option("--format", format, "Who will load it")
      ->check(CLI::IsMember({"tinylm", "transformers"}));
  program.add_flag("--overwrite", overwrite, "Replace a model that is already there");

  return program.run(argc, argv, [&]() -> nlohmann::json {
    check_output_folder(out, {model_flags.folder});
    check_save_may_start(out, overwrite);
    const SaveOptions options = {model_flags.options.weights};
    std::vector<std::string> remarks;
    if (format == "tinylm") save(model_flags.load(), out, options);
    if (format == "transformers") remarks = export_to_transformers(model_flags.load(), out, options);
    for (const std::string& remark : remarks) std::fprintf(stderr, "note: %s\n", remark.c_str());
    const std::uintmax_t bytes = std::filesystem::file_size(std::filesystem::path(out) / weights_file);
    std::printf("wrote %s: %.1f MB of weights\n", out.c_str(), static_cast<double>(bytes) / 1e6);
    return {{"bytes", bytes}, {"remarks", remarks}};
  });
}
