//===- PackedLayout.h - The least memory for a strided type ---------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_NEST_PACKEDLAYOUT_H
#define LOOPMAP_CORE_ANALYSIS_NEST_PACKEDLAYOUT_H

#include "core/analysis/nest/IndexBuilder.h"

namespace loopmap {

struct PackedLayout {
  OpFoldResult offset;
  SmallVector<OpFoldResult> strides;
  /// Of the flat buffer that holds it.
  Expr elements;
};

/// Keeps the static strides of `type`, and packs the other dimensions around
/// them.
PackedLayout packLayout(IndexBuilder &builder, MemRefType type,
                        ArrayRef<OpFoldResult> sizes);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_NEST_PACKEDLAYOUT_H
