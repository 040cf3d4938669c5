//===- LaterShapes.h - Shapes that only a later MLIR verifies -------------===//
//
// An error of a verifier seldom shows that the text is of another release.
// These do, as each is right in a known way:
//
//   xegpu.load_nd ... <32x16xf16, array_length = 2> -> vector<64x16xf16>
//   xegpu.load_nd ... {transpose_bit_width = 32} ... -> vector<8x16x2xf16>
//   spirv.Constant ... : vector<64xf32>, in a module with VectorAnyINTEL
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_LATERSHAPES_H
#define LOOPMAP_CORE_TEXT_RECOVERY_LATERSHAPES_H

#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// Whether `message`, an error of MLIR 22 about `statement`, is only about such
/// a shape. `op` is null for an error of the parser.
bool hasLaterShape(const SyntaxTree &tree, const Statement &statement,
                   Operation *op, StringRef message);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_LATERSHAPES_H
