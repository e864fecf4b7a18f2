// The library in someone else's build: -O0, OpenMP, and two files that include all of it, of which only this
// one is built for AVX2. It is linked in both orders, since the linker keeps the first copy of each function.
#include <chrono>
#include <thread>

#include "host/second.hpp"
#include "support.hpp"

namespace tinylm::test::host {

TEST_CASE("two files see one thread count") {
  set_thread_count(5);
  CHECK(threads_in_second_file() == 5);
}

TEST_CASE("what one file allocates, a file with other -march flags resizes, uses and frees") {
  auto tensor = std::make_unique<Tensor<float>>(5, 7);
  tensor->setOnes();
  CHECK(sum_resize_and_free_in_second_file(std::move(tensor)) == 35);
  CHECK(count_and_free_in_second_file(causal_mask(9, 9)) == 45);

  const LanguageModel model = make_model({.model = {.width = 24, .heads = 2, .layers = 1}},
                                         std::make_shared<CharTokenizer>("abcdefg"));
  const SamplingOptions sampling = {.top_k = 0, .top_p = 0.9F};
  const GenerateOptions options = {.max_tokens = 20, .seed = 1, .logprobs = 2};
  Generator generator(model);
  const auto sequence = generator.add("abc", sampling, options);
  generator.step();
  finish_in_second_file(generator);
  CHECK(sequence->result().text == generate(model, "abc", sampling, options).text);
}

TEST_CASE("no more threads start than there are CPUs, OpenMP adds none, and idle ones sleep") {
  if (!std::filesystem::exists("/proc/self/task")) return;
  const auto count_threads = [](std::string_view state) {
    int count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      count += contents(task.path() / "status").contains(state) ? 1 : 0;
    }
    return count;
  };
  set_thread_count(1);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // a joined thread lingers in /proc
  const int others = count_threads("State:") - 1;              // an emulator or a sanitizer has its own

  set_thread_count(32);
  const RecipeOptions recipe = {.steps = 1, .layers = 1, .context = 32, .batch = 2};
  const LanguageModel model = train(Corpus::from_text(std::string(400, 'a')), recipe).model;
  CHECK(generate(model, "a", {}, {.max_tokens = 3}).text == "aaa");
  CHECK(count_threads("State:") - others == std::min(32, available_cpu_count()));
  for (int wait = 0; wait < 1000 && count_threads("(running)") > 1; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  CHECK(count_threads("(running)") == 1);
}

}  // namespace tinylm::test::host
