//===- Computation.h - PTX that works only on registers -------------------===//

#ifndef LOOPMAP_CORE_RUN_PTX_COMPUTATION_H
#define LOOPMAP_CORE_RUN_PTX_COMPUTATION_H

#include "core/run/ptx/Module.h"

#include <span>

namespace loopmap::ptx {

/// Reads inline PTX whose operands are `$0` up to `$<operands - 1>`. Nothing
/// unless it only computes, in a straight line.
std::optional<Function> parseComputation(std::string_view text,
                                         size_t operands);

/// Runs what `parseComputation` gave, on the bits of its operands.
void runComputation(const Function &function, std::span<uint64_t> operands);

/// Runs an instruction that touches only registers.
void computeInRegisters(const Instruction &op, uint64_t *registers,
                        bool &carry);

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_COMPUTATION_H
