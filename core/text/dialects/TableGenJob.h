//===- TableGenJob.h - Parses a project's .td file in a child -------------===//
//
// TableGen's parser has global state, and ends the process at some faults.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_TABLEGENJOB_H
#define LOOPMAP_CORE_TEXT_DIALECTS_TABLEGENJOB_H

#include "core/base/support/ChildProcess.h"
#include "core/text/dialects/TableGenFiles.h"

namespace loopmap {

extern const ChildJob tableGenJob;

/// One thing that a file says, or one that is wrong with it. The strings point
/// into the text that it was read from.
struct TableGenItem {
  enum class Kind : char {
    Reference = 'r',
    Op = 'o',
    Sigils = 's',
    Fault = 'f'
  };

  Kind kind;
  StringRef file;
  /// From 1.
  unsigned line = 0, column = 0;
  /// An entry of the reference, a packed `OpDefinition`, a dialect's
  /// `generatedSigils`, or a message.
  StringRef text;
};

/// What `root` and its includes say of a dialect, from the cache if they are as
/// they were.
std::string extractDialect(const TableGenFiles::File &root, StringRef dialect);
std::vector<TableGenItem> readTableGenItems(StringRef extracted);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_TABLEGENJOB_H
