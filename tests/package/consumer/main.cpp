// Another project's program: trains, saves, loads and generates in the current folder.
#include <iostream>
#include <tinylm/generate.hpp>
#include <tinylm/train.hpp>

int main() {
  std::string text;
  for (int i = 0; i < 40; ++i) text += "風過寒江月滿樓。";
  const tinylm::RecipeOptions small = {.steps = 40, .width = 16, .layers = 1, .context = 8, .batch = 4};
  tinylm::save(tinylm::train(tinylm::Corpus::from_text(text), small).model, "model");

  const auto model = tinylm::load("model", {.weights = tinylm::Weights::int8});
  std::cout << tinylm::generate(model, "風過", {.temperature = 0}, {.max_tokens = 6}).text << "\n";
}
