#include <algorithm>
#include <sstream>
#include <vector>

#include "support.hpp"

namespace tinylm::test::layout {

TEST_CASE("a folder of the library includes only the folders before it") {
  const std::vector<std::string> order = {"core",  "text",     "tensor", "nn", "model",
                                          "train", "generate", "io",     "run"};
  const std::string marker = "#include \"tinylm/";
  int includes = 0;
  for (auto folder = order.begin(); folder != order.end(); ++folder) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             std::filesystem::path(TINYLM_SOURCE) / "include/tinylm" / *folder)) {
      std::istringstream lines(entry.is_directory() ? "" : contents(entry.path()));
      for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with(marker)) continue;
        const std::string included =
            line.substr(marker.size(), line.find('/', marker.size()) - marker.size());
        INFO(entry.path().string(), ": ", line);
        CHECK(std::count(order.begin(), folder + 1, included) == 1);
        ++includes;
      }
    }
  }
  CHECK(includes > 100);
}

TEST_CASE("only core/system includes the operating system's headers") {
  const std::vector<std::string> others = {"<immintrin.h>", "<cpuid.h>", "<arm_neon.h>", "<utf8.h>",
                                           "<utf8proc.h>"};
  int system_headers = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(std::filesystem::path(TINYLM_SOURCE) / "include")) {
    std::istringstream lines(entry.is_directory() ? "" : contents(entry.path()));
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("#include <") || !line.ends_with(".h>")) continue;
      if (std::ranges::contains(others, line.substr(line.find('<')))) continue;
      INFO(entry.path().string(), ": ", line);
      CHECK(entry.path().parent_path().filename() == "system");
      ++system_headers;
    }
  }
  CHECK(system_headers > 5);
}

}  // namespace tinylm::test::layout
