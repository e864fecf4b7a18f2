// Trains a model on a text file for ten seconds, then lets it write.
//   g++ -std=c++23 -O2 -march=native -Iinclude -I/usr/include/eigen3 examples/train_and_generate.cpp
//   ./a.out poems.txt 春风
#include <iostream>
#include <tinylm/tinylm.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw tinylm::Error("usage: ", argv[0], " CORPUS PROMPT");

  const auto [model, progress] = tinylm::train(tinylm::read_corpus(argv[1]), {.seconds = 10});
  std::cout << "held-out loss " << *progress.best_valid_loss << ", baseline " << *progress.baseline_loss
            << "\n";

  std::cout << argv[2];
  tinylm::generate(
      model, argv[2], {.temperature = 0.8F, .top_k = 40},
      {.max_tokens = 100, .on_text = [](std::string_view text) { std::cout << text << std::flush; }});
  std::cout << "\n";
} catch (const tinylm::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
