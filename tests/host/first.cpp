// The library in someone else's build: two files that include all of it, no -march flag, -O0 and OpenMP.
#include <chrono>
#include <thread>

#include "support.hpp"
#include "tinylm/tinylm.hpp"

int threads_in_second_file();

namespace tinylm::test::host {

TEST_CASE("two files see one thread count") {
  set_thread_count(5);
  CHECK(threads_in_second_file() == 5);
}

TEST_CASE("no more threads start than there are CPUs, OpenMP adds none, and idle ones sleep") {
  set_thread_count(32);
  const RecipeOptions recipe = {.steps = 1, .layers = 1, .context = 32, .batch = 2};
  const LanguageModel model = train(Corpus::from_text(std::string(400, 'a')), recipe).model;
  CHECK(generate(model, "a", {}, {.max_tokens = 3}).text == "aaa");
  if (!std::filesystem::exists("/proc/self/task")) return;

  const auto count_threads = [](std::string_view state) {
    int count = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      count += contents(task.path() / "status").find(state) != std::string::npos ? 1 : 0;
    }
    return count;
  };
  CHECK(count_threads("State:") == std::min(32, available_cpu_count()));
  for (int wait = 0; wait < 1000 && count_threads("(running)") > 1; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  CHECK(count_threads("(running)") == 1);
}

}  // namespace tinylm::test::host
