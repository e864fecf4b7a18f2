// Each valid form of a Hugging Face folder gives the results of transformers.
#include "hugging_face_folder.hpp"

namespace tinylm::test::hugging_face_test {

namespace fs = std::filesystem;

TEST_CASE("each family gives transformers' logits from F32, F16 and BF16, with or without a prefix") {
  for (const std::string family : hugging_face_families) {
    const HuggingFaceFolder folder(family);
    folder.check_logits();
    folder.write_tensors(folder.tensors<Eigen::half>("F16"));
    folder.check_logits();
    CHECK(load(folder.path).network.parameters().storage().format == Format::f32);
    folder.write_tensors(folder.tensors<Eigen::bfloat16>("BF16"));
    folder.check_logits();
    CHECK(load(folder.path).network.parameters().storage().format == Format::bf16);

    std::vector<TensorToWrite> bare = folder.tensors();
    for (TensorToWrite& tensor : bare) {
      if (tensor.name != hugging_face_head) tensor.name.erase(0, tensor.name.find('.') + 1);
    }
    folder.write_tensors(bare);
    folder.check_logits();
  }
}

TEST_CASE("the loss and every gradient of Llama and Qwen3 match transformers") {
  const SafetensorsReader& results = transformers_results();
  const std::vector<TokenId> ids = read_ids(results, "tokens");
  for (const Family family : {Family::llama, Family::qwen3}) {
    const std::string name = enum_name(family);
    const LanguageModel model = load(HuggingFaceFolder(name).path, {Weights::f32, true});
    const ParameterTable<float>& table = model.network.parameters();
    Gradients<float> gradients(table);
    Workspace<float> workspace;
    const Loss loss = model.network.loss_and_backward(
        Batch<float>().add_example(std::span(ids).first(ids.size() - 1), std::span(ids).subspan(1)),
        workspace, gradients);
    CHECK(std::abs(loss.mean() - read_matrix(results, name + ".loss")(0)) < reference_tolerance);

    const WeightLayout layout = hugging_face_layout(family, model.network.config(), "model.");
    for (Index id = 0; id < table.size(); ++id) {
      const Matrix<float> mean = gradients[id] / static_cast<float>(loss.targets);
      const float* next = mean.data();
      for (const Piece& piece : layout(table[id])) {
        const Matrix<float> theirs = read_matrix(results, name + ".gradient." + piece.name);
        const auto ours = Matrix<float>::Map(next, theirs.rows(), theirs.cols());
        CHECK_MESSAGE(largest_difference(ours, theirs) < reference_tolerance, piece.name);
        next += theirs.size();
      }
    }
  }
}

TEST_CASE("GPT-2's tied head may be stored twice, under either name, or with other values") {
  const HuggingFaceFolder folder("gpt2");
  const Matrix<float> logits = logits_of(folder.load_f32());
  const Matrix<float> embedding = read_matrix(folder.original, "transformer.wte.weight");
  std::vector<TensorToWrite> tensors = folder.tensors();
  tensors.push_back(tensor_of(hugging_face_head, {32, 18}, embedding));
  folder.write_tensors(tensors);
  folder.check_logits();
  CHECK(folder.load_f32().network.config().tied_head);

  SUBCASE("only as the head") {
    std::erase_if(tensors, [](const TensorToWrite& tensor) { return tensor.name.ends_with("wte.weight"); });
    folder.write_tensors(tensors);
    folder.check_logits();
  }
  SUBCASE("a different head is used") {
    tensors.back() = tensor_of(hugging_face_head, {32, 18}, -embedding);
    folder.write_tensors(tensors);
    CHECK(largest_difference(logits_of(folder.load_f32()), -logits) < reference_tolerance);
  }
}

TEST_CASE("the constants in old files are skipped, whatever their type") {
  const Matrix<float> ones = Matrix<float>::Ones(80, 80);
  const HuggingFaceFolder gpt2("gpt2");
  std::vector<TensorToWrite> tensors = gpt2.tensors();
  tensors.push_back(tensor_of<bool>("transformer.h.0.attn.bias", {1, 1, 80, 80}, ones, "BOOL"));
  tensors.push_back(tensor_of("transformer.h.0.attn.masked_bias", {}, ones));
  gpt2.write_tensors(tensors);
  gpt2.check_logits();

  const HuggingFaceFolder llama("llama");
  tensors = llama.tensors();
  tensors.push_back(tensor_of("model.layers.0.self_attn.rotary_emb.inv_freq", {4}, ones));
  llama.write_tensors(tensors);
  llama.check_logits();
}

TEST_CASE("shards are found through their index, and a damaged one is named") {
  const HuggingFaceFolder folder("llama");
  std::map<std::string, std::vector<TensorToWrite>> shards;
  nlohmann::json index;
  for (const TensorToWrite& tensor : folder.tensors<Eigen::bfloat16>("BF16")) {
    const char* shard =
        tensor.name.find("k_proj") == std::string::npos ? "rest.safetensors" : "keys.safetensors";
    shards[shard].push_back(tensor);
    index["weight_map"][tensor.name] = shard;
  }
  for (const auto& [name, tensors] : shards) folder.write_tensors(tensors, name);
  folder.write("model.safetensors.index.json", index.dump());
  folder.write("consolidated.safetensors", "a stray file");
  fs::remove(folder.path / weights_file);
  folder.check_logits();

  const fs::path shard = folder.path / "keys.safetensors";
  fs::resize_file(shard, fs::file_size(shard) - 6);
  folder.check_refused({"keys.safetensors", "truncated"});
  fs::remove(shard);
  folder.check_refused({"keys.safetensors", "No such file"});
  overwrite(shard, "version https://git-lfs.github.com/spec/v1\n");
  folder.check_refused({"keys.safetensors", "Git LFS"});
}

TEST_CASE("a folder of symbolic links with unaligned tensors loads") {
  const HuggingFaceFolder folder("qwen2");
  std::string bytes = contents(folder.path / weights_file);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  bytes.insert(8 + length++, " ");
  std::memcpy(bytes.data(), &length, 8);
  folder.write(weights_file, bytes);
  const ScratchFolder blobs;
  for (const char* name : {config_file, generation_file, tokenizer_file, weights_file}) {
    fs::rename(folder.path / name, blobs.path / name);
    fs::create_symlink(blobs.path / name, folder.path / name);
  }
  folder.check_logits();
}

TEST_CASE("RoPE settings are read where transformers 4 and 5 put them") {
  const HuggingFaceFolder folder("llama");
  const std::string scaling =
      R"("factor": 8, "low_freq_factor": 0.25, "high_freq_factor": 4, "original_max_position_embeddings": 64)";
  folder.set(R"({"rope_theta": 5, "rope_scaling": null})");  // `rope_parameters` wins
  folder.check_logits();
  folder.erase("rope_parameters");
  folder.set(R"({"rope_theta": 250000})");
  folder.check_logits();
  folder.set(R"({"rope_parameters": {"rope_type": "llama3", )" + scaling + "}}");
  folder.check_logits("llama3");
  folder.set(R"({"rope_parameters": {"rope_theta": 5}, "rope_scaling": {"type": "llama3", )" + scaling +
             "}}");
  folder.check_logits("llama3");
}

TEST_CASE("config.json may have a byte-order mark, CRLF, extra keys and an unused window") {
  const HuggingFaceFolder folder("qwen2");
  folder.erase("layer_types");
  folder.set(R"({"notes": {"a": [1]}, "hidden_size": 18.0, "sliding_window": 4, "max_window_layers": 0})");
  std::string text = "\xEF\xBB\xBF";
  for (const char byte : read_json_file(folder.path / config_file).dump(2)) {
    text += byte == '\n' ? "\r\n" : std::string(1, byte);
  }
  folder.write(config_file, text);
  folder.check_logits();
}

TEST_CASE("a setting may have its other name") {
  const HuggingFaceFolder gpt2("gpt2"), llama("llama");
  gpt2.set(message(R"({"n_head": 1, "num_attention_heads": )", gpt2.load_f32().network.config().heads, "}"));
  gpt2.check_logits();
  llama.set(R"({"hidden_act": "swish", "is_causal": true})");
  llama.check_logits();
}

TEST_CASE("end tokens come from generation_config.json, or else from config.json") {
  using Ids = std::vector<TokenId>;
  const HuggingFaceFolder folder("llama");
  const auto end_ids = [&] { return load(folder.path).text.end_ids; };
  folder.set(R"({"eos_token_id": [5, 6]})");
  folder.set(R"({"eos_token_id": [2, 9]})", generation_file);
  CHECK(end_ids() == Ids{2, 9});
  folder.set(R"({"eos_token_id": 7})", generation_file);
  CHECK(end_ids() == Ids{7});
  folder.set(R"({"eos_token_id": null})", generation_file);
  CHECK(end_ids() == Ids{5, 6});
  fs::remove(folder.path / generation_file);
  CHECK(end_ids() == Ids{5, 6});
  folder.set(R"({"eos_token_id": null})");
  CHECK(end_ids().empty());
  folder.erase("eos_token_id");
  CHECK(end_ids() == Ids{2});
  CHECK(load(HuggingFaceFolder("gpt2").path).text.end_ids.empty());  // its 50256 is not in this vocabulary
}

}  // namespace tinylm::test::hugging_face_test
