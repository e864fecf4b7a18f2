#pragma once

namespace tinylm {

/// The rules by which files become training text. A run keeps the edition that it began with, since its
/// vocabulary and its validation text depend on them; docs/runs.md lists the differences.
enum class Edition { first = 1, second = 2, latest = second };

}  // namespace tinylm
