// A training loop written by hand, in the five steps that every one has.
//   training_loop CORPUS
#include <iostream>
#include <tinylm/tinylm.hpp>

using namespace tinylm;

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: ", argv[0], " CORPUS");
  constexpr Index steps = 300, batch_size = 8, context = 64;
  const Corpus corpus = read_corpus(argv[1]);
  const auto tokenizer = std::make_shared<CharTokenizer>(corpus.text());
  const std::vector<TokenId> ids = tokenizer->encode(corpus.text());
  if (std::ssize(ids) <= context) throw InputError("the corpus needs more than ", context, " characters");

  const ModelOptions options = {.vocab_size = tokenizer->size(), .width = 64, .context = context};
  LanguageModel model = {Transformer<float>(options, InitOptions()), tokenizer};
  Gradients<float> gradients(model.network.parameters());
  Adam<float> adam(model.network.parameters());
  Workspace<float> workspace;
  Random random(0);

  for (Index step = 1; step <= steps; ++step) {
    // 1. Draw a batch. Each token's target is the token after it.
    Batch<float> batch;
    for (Index i = 0; i < batch_size; ++i) {
      const auto window = std::span(ids).subspan(random.below(std::ssize(ids) - context), context + 1);
      batch.add_example(window.first(context), window.last(context));
    }

    // 2. Forward, from tokens to features: [batch size × context, width].
    View<float> hidden = model.network.forward(batch, workspace);

    // 3. The head scores the vocabulary, and the loss compares that with the targets.
    View<float> d_hidden = hidden;
    const Loss loss = model.network.head().loss_and_backward(batch, hidden, d_hidden, gradients);

    // 4. Backward, from the features' gradient to that of every weight.
    model.network.backward(batch, workspace, d_hidden, gradients);

    // 5. Update by the mean over the targets. This also leaves the gradients zero for the next step.
    adam.step(gradients, 3e-3, 1 / static_cast<double>(loss.targets));

    if (step == 1 || step % 100 == 0) std::cout << "step " << step << " loss " << loss.mean() << "\n";
  }
  std::cout << generate(model, "", {}, {.seed = 1}).text << "\n";
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
