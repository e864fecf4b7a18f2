#pragma once

namespace tinylm {

inline constexpr const char* version = "0.2.0";

}  // namespace tinylm
