// A Hugging Face folder that is damaged, inconsistent or beyond us is refused, with the file and the cause.
#include "hugging_face_folder.hpp"

namespace tinylm::test::hugging_face_refusal_test {

TEST_CASE("a model file that is cut short or replaced is refused") {
  const HuggingFaceFolder folder("qwen2");
  for (const std::string name : {config_file, generation_file, tokenizer_file, weights_file}) {
    const std::string whole = contents(folder.path / name);
    const std::size_t needed = name == weights_file ? whole.size() : whole.rfind('}') + 1;
    for (std::size_t size = needed; size-- > 0;) {
      std::filesystem::resize_file(folder.path / name, size);
      folder.check_refused({name, "truncated"});
      if (size > 3000 && size < needed - 16) size -= 97;  // past the header all cuts are alike
    }
    for (const char* page :
         {"version https://git-lfs.github.com/spec/v1\n", "<!DOCTYPE html><html></html>"}) {
      folder.write(name, page);
      folder.check_refused({name, "not a model file"});
    }
    folder.write(name, whole + "x");
    folder.check_refused({name});
    folder.write(name, whole);
  }
  folder.check_logits();
}

TEST_CASE("no tensor may be missing") {
  for (const std::string family : hugging_face_families) {
    const HuggingFaceFolder folder(family);
    const std::vector<TensorToWrite> all = folder.tensors();
    for (Index i = 0; i < std::ssize(all); ++i) {
      std::vector<TensorToWrite> rest = all;
      rest.erase(rest.begin() + i);
      folder.write_tensors(rest);
      folder.check_refused({"lack", all[i].name});
    }
  }
}

struct BadSetting {
  const char* family;
  const char* changes;
  const char* first_word;
  const char* second_word;
};

template <class Kind>
void check_each_refused(std::initializer_list<BadSetting> settings) {
  for (const BadSetting& setting : settings) {
    const HuggingFaceFolder folder(setting.family);
    folder.set(setting.changes);
    folder.check_refused<Kind>({setting.first_word, setting.second_word});
  }
}

TEST_CASE("weights that disagree with config.json are refused") {
  check_each_refused<FileError>({
      {"gpt2", R"({"tie_word_embeddings": false})", "lack", "lm_head.weight"},
      {"gpt2", R"({"n_inner": 41})", "[18,40]", "[18,41]"},
      {"gpt2", R"({"n_layer": 1})", "no use", "transformer.h.1."},
      {"llama", R"({"num_hidden_layers": 3})", "lack", "model.layers.2."},
      {"llama", R"({"num_key_value_heads": 3})", "[16,18]", "[24,18]"},
      {"llama", R"({"mlp_bias": false})", "no use", "down_proj.bias"},
      {"llama", R"({"vocab_size": 16000000})", "[32,18]", "[16000000,18]"},
  });
}

TEST_CASE("settings that are impossible or of the wrong type are refused") {
  check_each_refused<ConfigError>({
      {"llama", R"({"num_key_value_heads": 4})", "heads 6", "kv_heads 4"},
      {"llama", R"({"num_key_value_heads": 0})", "config.json", "num_key_value_heads"},
      {"llama", R"({"hidden_size": 0})", "config.json", "hidden_size"},
      {"llama", R"({"hidden_size": "18"})", "hidden_size", "whole number"},
      {"llama", R"({"hidden_size": 1e30})", "hidden_size", "whole number"},
      {"llama", R"({"vocab_size": 29})", "vocab_size is 29", "30 ids"},
      {"llama", R"({"rope_scaling": "yarn"})", "rope_scaling", "yarn"},
      {"qwen3", R"({"layer_types": {"0": "full_attention"}})", "layer_types", "a string"},
      {"gpt2", R"({"n_head": 4})", "config.json", "divisible"},
  });
}

TEST_CASE("settings that we lack are refused by name") {
  check_each_refused<ConfigError>({
      {"llama", R"({"model_type": "mistral"})", "model_type", "mistral"},
      {"llama", R"({"rope_scaling": {"type": "linear", "factor": 2}})", "linear", "not supported"},
      {"llama", R"({"rope_parameters": {"rope_type": "yarn"}})", "yarn", "not supported"},
      {"llama", R"({"rope_parameters": {"full_attention": {"rope_theta": 5}}})", "full_attention",
       "not supported"},
      {"llama", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor", "not supported"},
      {"llama", R"({"is_causal": false})", "is_causal", "not supported"},
      {"gpt2", R"({"is_causal": false})", "is_causal", "not supported"},
      {"qwen3", R"({"per_layer_config": {"1": {"rms_norm_eps": 1}}})", "per_layer_config", "not supported"},
      {"llama", R"({"transformers_weights": "other.safetensors"})", "transformers_weights", "not supported"},
      {"llama", R"({"hidden_act": "relu"})", "relu", "not supported"},
      {"llama", R"({"quantization_config": {"bits": 4}})", "quantization_config", "not supported"},
      {"qwen3", R"({"layer_types": ["full_attention", "sliding_attention"]})", "sliding", "not supported"},
      {"qwen2", R"({"layer_types": null, "use_sliding_window": true, "max_window_layers": 1})", "sliding",
       "not supported"},
      {"gpt2", R"({"activation_function": "relu"})", "relu", "not supported"},
      {"gpt2", R"({"scale_attn_weights": false})", "scale_attn_weights", "not supported"},
      {"gpt2", R"({"scale_attn_by_inverse_layer_idx": true})", "inverse_layer", "not supported"},
  });
}

TEST_CASE("a fault in another file of the folder names that file") {
  const HuggingFaceFolder folder("llama");
  SUBCASE("an end token that is no id") {
    folder.set(R"({"eos_token_id": "</s>"})", generation_file);
    folder.check_refused<ConfigError>({generation_file, "eos_token_id"});
  }
  SUBCASE("generation settings that are no object") {
    folder.write(generation_file, "[2]");
    folder.check_refused<ConfigError>({generation_file, "object"});
  }
  SUBCASE("an unknown regular expression") {
    nlohmann::json tokenizer = read_json_file(fixture("tokenizers/llama3.json"));
    tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"] = "[a-z]+";
    folder.write(tokenizer_file, tokenizer.dump());
    folder.check_refused<ConfigError>({tokenizer_file, "[a-z]+"});
  }
  SUBCASE("integer weights") {
    folder.write_tensors(folder.tensors<std::int8_t>("I8"));
    folder.check_refused({weights_file, "I8"});
  }
  SUBCASE("only pickled weights") {
    std::filesystem::rename(folder.path / weights_file, folder.path / "pytorch_model.bin");
    folder.check_refused({"pytorch_model.bin", "not supported"});
  }
}

}  // namespace tinylm::test::hugging_face_refusal_test
