// A text classifier: a transformer's hidden states, averaged, under a linear head.
//   classifier TRAIN TEST           trains a small encoder from nothing
//   classifier TRAIN TEST MODEL     trains only the head, on a frozen model such as a Hugging Face folder
// A line of TRAIN or TEST is a label, a tab and a text.
#include <iostream>
#include <tinylm/nn/classifier_head.hpp>
#include <tinylm/tinylm.hpp>

using namespace tinylm;

/// Attention in both directions, so each token's features can draw on the whole text.
LanguageModel new_encoder(const Corpus& lines) {
  const auto tokenizer = train_tokenizer(lines, 2000);
  const ModelOptions options = {.vocab_size = tokenizer->size(),
                                .width = 64,
                                .positions = PositionKind::rotary,
                                .tied_head = true,
                                .dropout = 0.1,
                                .causal = false};
  return {Transformer<float>(options, InitOptions{.silent_branches = true}), tokenizer};
}

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) throw Error("usage: ", argv[0], " TRAIN TEST [MODEL]");
  const CorpusOptions by_line = {.documents = Documents::line, .read_as = FileKind::text};
  const Corpus lines = read_corpus(argv[1], by_line), test_lines = read_corpus(argv[2], by_line);
  const bool is_frozen = argc == 4;
  LanguageModel body = is_frozen ? load(argv[3]) : new_encoder(lines);

  const auto label_of = [](Document line) { return line.text.substr(0, line.text.find('\t')); };
  std::map<std::string_view, TokenId> classes;
  for (Index i = 0; i < lines.size(); ++i) classes.emplace(label_of(lines[i]), classes.size());
  const auto add = [&](Document line, Batch<float>& batch) {
    if (label_of(line).size() + 1 >= line.text.size())
      throw InputError("no text after a tab in: ", line.text);
    std::vector<TokenId> ids = encode_prompt(body, line.text.substr(label_of(line).size() + 1));
    ids.resize(std::min(std::ssize(ids), body.network.config().context));
    batch.add(ids).targets.push_back(classes.at(label_of(line)));
  };

  ParameterTable<float> table;
  const ClassifierHead<float> head(table, "classifier", body.network.config().width, std::ssize(classes));
  initialize(table);
  Gradients<float> head_gradients(table);
  Adam<float> head_adam(table);
  std::optional<Gradients<float>> body_gradients;
  std::optional<Adam<float>> body_adam;
  if (!is_frozen) body_gradients.emplace(body.network.parameters());
  if (!is_frozen) body_adam.emplace(body.network.parameters());

  constexpr Index steps = 400, batch_size = 32;
  const Schedule schedule = {.peak_rate = 3e-3, .decay = Decay::linear, .warmup_fraction = 0.05};
  Workspace<float> workspace;
  ClassifierHead<float>::Activations saved;
  Tensor<float> logits(batch_size, std::ssize(classes)), d_logits = logits;
  Random random(0);
  for (Index step = 0; step < steps; ++step) {
    Batch<float> batch;
    for (Index i = 0; i < batch_size; ++i) add(lines[random.below(lines.size())], batch);
    batch.seed = step;
    View<float> hidden =
        is_frozen ? body.network.hidden_states(batch, workspace) : body.network.forward(batch, workspace);
    head.forward(hidden, batch.segments, saved, logits);
    cross_entropy(logits, batch.targets, d_logits);

    View<float> d_hidden = hidden;
    head.backward(batch.segments, saved, d_logits, d_hidden, head_gradients);
    head_adam.step(head_gradients, schedule.rate(step, steps));
    if (is_frozen) continue;
    body.network.backward(batch, workspace, d_hidden, *body_gradients);
    body_adam->step(*body_gradients, schedule.rate(step, steps));
  }

  Index right = 0;
  for (Index i = 0; i < test_lines.size(); ++i) {
    Batch<float> batch;
    add(test_lines[i], batch);
    head.forward(body.network.hidden_states(batch, workspace), batch.segments, saved, logits.topRows(1));
    right += logits(0, batch.targets[0]) == logits.row(0).maxCoeff() ? 1 : 0;
  }
  std::cout << "accuracy " << static_cast<double>(right) / static_cast<double>(test_lines.size()) << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
