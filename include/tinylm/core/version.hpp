#pragma once

namespace tinylm {

inline constexpr const char* version = "0.1.0";

}  // namespace tinylm
