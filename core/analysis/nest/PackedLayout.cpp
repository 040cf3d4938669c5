//===- PackedLayout.cpp - The least memory for a strided type -------------===//

#include "core/analysis/nest/PackedLayout.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace loopmap;

PackedLayout loopmap::packLayout(IndexBuilder &builder, MemRefType type,
                                 ArrayRef<OpFoldResult> sizes) {
  auto [known, knownOffset] = type.getStridesAndOffset();
  int64_t first = ShapedType::isDynamic(knownOffset) ? 0 : knownOffset;
  SmallVector<OpFoldResult> strides =
      getAsIndexOpFoldResult(builder.getContext(), known);
  Expr span = 1;
  for (bool isStatic : {true, false})
    for (auto [stride, given, size] :
         llvm::reverse(llvm::zip(strides, known, sizes))) {
      if (ShapedType::isStatic(given) != isStatic)
        continue;
      if (!isStatic)
        stride = builder.write(span);
      span =
          builder.share(span + maxOf(Expr::of(size) - 1, 0) * Expr::of(stride));
    }
  return {builder.getIndexAttr(first), std::move(strides), span + first};
}
