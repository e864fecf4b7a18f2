// The records of a file of any kind that has them.
#pragma once

#include <filesystem>

#include "tinylm/core/parts/function_ref.hpp"
#include "tinylm/io/corpus/json_records.hpp"
#include "tinylm/io/corpus/table_records.hpp"

namespace tinylm::detail {

/// Goes on while `visit` returns true.
inline void for_each_record(const std::filesystem::path& path, FileKind kind, const CorpusOptions& options,
                            FunctionRef<bool(const nlohmann::json&)> visit) {
  TextReader file(path, options.encoding, options.edition);
  if (kind == FileKind::json) return JsonRecords(file).for_each(visit);
  TableRecords(file, kind, options.field).for_each(visit);
}

}  // namespace tinylm::detail
