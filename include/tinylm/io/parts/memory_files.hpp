#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tinylm {

/// Each file's bytes by its name in a model folder, such as "config.json".
using MemoryFiles = std::map<std::string, std::string_view, std::less<>>;

}  // namespace tinylm
