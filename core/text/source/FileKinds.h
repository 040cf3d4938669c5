//===- FileKinds.h - Which files hold MLIR as text ------------------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_FILEKINDS_H
#define LOOPMAP_CORE_TEXT_SOURCE_FILEKINDS_H

#include "core/text/source/Finding.h"

namespace loopmap {

/// Why a text is not read at all: it is bytecode, UTF-16 or too long.
std::optional<Finding> findRejection(StringRef text);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_FILEKINDS_H
