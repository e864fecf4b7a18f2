// Writes a model's f32 logits for the token ids on standard input: raw floats, a row for each token.
#include <iostream>
#include <iterator>

#include "tinylm/tinylm.hpp"

int main(int argc, char** argv) try {
  using namespace tinylm;
  if (argc != 2) throw InputError("usage: tinylm-dump-logits MODEL < IDS > LOGITS");
  const LanguageModel model = load(argv[1], {.weights = Weights::f32});
  const std::vector<TokenId> ids(std::istream_iterator<TokenId>(std::cin), {});
  Workspace<float> workspace;
  const Matrix<float> logits = model.network.logits(Batch<float>().add(ids), workspace);
  std::cout.write(reinterpret_cast<const char*>(logits.data()), logits.size() * Index{sizeof(float)});
  return std::cout.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
