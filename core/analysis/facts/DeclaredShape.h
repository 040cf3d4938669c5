//===- DeclaredShape.h - The launch that a function expects ---------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_DECLAREDSHAPE_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_DECLAREDSHAPE_H

#include "core/analysis/nest/Options.h"

#include "core/base/support/LLVM.h"
#include "mlir/IR/Operation.h"

namespace loopmap {

/// The sizes of the grid in x, y and z, and then those of a block.
using PartialShape = std::array<std::optional<int64_t>, 6>;

/// What the attributes of `function` say, such as `known_block_size`.
PartialShape getKnownShape(Operation *function);
/// That, or else the `upper_bound` of the ids in `code`, or else the options.
PartialShape getDeclaredShape(Operation *function, Operation *code,
                              const PlanOptions &options);
/// Which of the six ids an op in `code` reads and uses.
std::array<bool, 6> findReadIds(Operation *code);
/// Along which of the six `code` may be meant to have more than one id. It
/// could not tell its threads apart along the others.
std::array<bool, 6> findMeantDims(Operation *code);

/// The lanes of a warp, as the function or each target of its module has them.
/// Never empty: where nothing says, there is a 0.
SmallVector<int64_t, 2> getDeclaredWarpSizes(Operation *function);
/// On the launch that stands for such a function, this holds one of them.
inline constexpr StringLiteral warpSizeAttrName = "loopmap.warp_size";

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_DECLAREDSHAPE_H
