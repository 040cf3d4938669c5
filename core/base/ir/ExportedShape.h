//===- ExportedShape.h - The launch that another project's op states ------===//

#ifndef LOOPMAP_CORE_BASE_IR_EXPORTEDSHAPE_H
#define LOOPMAP_CORE_BASE_IR_EXPORTEDSHAPE_H

#include "core/base/support/LLVM.h"

#include "llvm/ADT/StringRef.h"

namespace loopmap {

/// On a function that an op with the meaning `export` names: the three sizes of
/// its grid, and then those of its block. One that is not stated is 0.
inline constexpr StringLiteral exportedShapeAttrName = "loopmap.exported_shape";

/// On the op that exports a function. Its regions are code of the host.
inline constexpr StringLiteral exportAttrName = "loopmap.export";

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_EXPORTEDSHAPE_H
