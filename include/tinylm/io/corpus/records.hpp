// The records of a file of any kind that has them.
#pragma once

#include <filesystem>

#include "tinylm/core/parts/function_ref.hpp"
#include "tinylm/io/corpus/json_records.hpp"
#include "tinylm/io/corpus/table_records.hpp"

namespace tinylm::detail {

/// Calls visit(record, is the file's only one) while that returns true.
inline void for_each_record(const std::filesystem::path& path, FileKind kind, const CorpusOptions& options,
                            FunctionRef<bool(const nlohmann::json&, bool)> visit) {
  TextReader file(path, options.encoding, options.edition);
  if (kind != FileKind::json) {
    return TableRecords(file, kind, options.field).for_each([&](const nlohmann::json& row) {
      return visit(row, false);
    });
  }
  JsonRecords records(file);
  records.for_each([&](const nlohmann::json& record) { return visit(record, records.is_only_record()); });
}

}  // namespace tinylm::detail
