//===- Decoder.h - What the decoders of instructions share ----------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_DECODER_H
#define LOOPMAP_CORE_RUN_PTX_DECODER_H

#include "core/run/ptx/Mnemonic.h"

namespace loopmap::ptx {

/// Takes the operands from `first` on as `inputs`.
bool takeInputs(Instruction &op, size_t first, size_t least);
/// For the usual form: one result, and then the inputs.
bool takeResultAndInputs(Instruction &op, size_t least);
Space takeSpace(Mnemonic &mnemonic);
/// One thread runs at a time, so all of them see each store at once.
void ignoreOrderingAndCaches(Mnemonic &mnemonic);
/// Takes a modifier such as `m16n8k16`.
bool takeShape(Mnemonic &mnemonic, MatrixProduct &product);

// Each of these returns whether it knows the instruction.

/// Arithmetic, comparisons, conversions and moves.
bool decodeComputation(Mnemonic &mnemonic, Instruction &op);
/// Sets `compute` by the name and the type.
bool chooseArithmetic(Mnemonic &mnemonic, Instruction &op);
/// `mma`
bool decodeWarpProduct(Mnemonic &mnemonic, Instruction &op);
/// `wgmma`
bool decodeWarpgroupOp(Mnemonic &mnemonic, Instruction &op);
/// `ldmatrix`, `stmatrix` and `movmatrix`
bool decodeRowsOp(Mnemonic &mnemonic, Instruction &op);
bool decodeMBarrierOp(Mnemonic &mnemonic, Instruction &op);
/// `cp.async.bulk`
bool decodeBulkCopy(Mnemonic &mnemonic, Instruction &op);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_DECODER_H
