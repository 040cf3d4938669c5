//===- RaiseAssembly.cpp - Barriers in inline PTX, as ops of nvvm ---------===//
//
//   llvm.inline_asm "bar.sync $0, 128;", "r" %id
//       =>  nvvm.barrier id = %id number_of_threads = %c128
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Raising.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/Regex.h"

using namespace loopmap;

namespace {
/// Each function that gives a `bool` says whether it has built the op.
struct AssemblyRaiser {
  LLVM::InlineAsmOp assembly;
  ImplicitLocOpBuilder builder{assembly.getLoc(), assembly};

  Value getOperand(StringRef text);
  bool raiseBarrier(StringRef text);
  bool raiseArrival(StringRef text);
};
} // namespace

/// `text` is a number, or `$1`. The outputs have the first of those names.
Value AssemblyRaiser::getOperand(StringRef text) {
  bool isName = text.consume_front("$");
  uint32_t number = 0;
  if (text.getAsInteger(10, number))
    return {};
  if (!isName)
    return arith::ConstantIntOp::create(builder, int32_t(number), 32);
  number -= assembly.getConstraints().count('=');
  return number < assembly->getNumOperands() ? assembly->getOperand(number)
                                             : Value();
}

static bool isWord(Value value) {
  return value && value.getType().isInteger(32);
}

bool AssemblyRaiser::raiseBarrier(StringRef text) {
  static const llvm::Regex pattern(
      R"(^bar(\.cta)?\.(sync|arrive) +(\$?[0-9]+) *(, *(\$?[0-9]+))?$)");
  SmallVector<StringRef, 6> parts;
  if (!pattern.match(text, &parts))
    return false;
  Value id = getOperand(parts[3]), threads = getOperand(parts[5]);
  bool waits = parts[2] == "sync";
  if (!isWord(id) || (!isWord(threads) && (!waits || !parts[5].empty())))
    return false;
  if (!waits)
    NVVM::BarrierArriveOp::create(builder, id, threads);
  else if (parts[3] == "0" && !threads)
    NVVM::Barrier0Op::create(builder);
  else
    NVVM::BarrierOp::create(builder, Type(), id, threads,
                            NVVM::BarrierReductionAttr(), Value());
  return true;
}

bool AssemblyRaiser::raiseArrival(StringRef text) {
  static const llvm::Regex pattern(
      R"(^(@(\$[0-9]+) +)?mbarrier\.arrive(\.release)?(\.cta|\.cluster)?)"
      R"(\.shared(::cta|::cluster)?\.b64 +(\$0|_) *, *\[(\$[0-9]+)\])"
      R"( *(, *(\$?[0-9]+))?$)");
  SmallVector<StringRef, 10> parts;
  if (!pattern.match(text, &parts))
    return false;
  Value predicate = getOperand(parts[2]), address = getOperand(parts[7]),
        count = getOperand(parts[9]);
  if (!address || !isa<LLVM::LLVMPointerType>(address.getType()) ||
      (!parts[9].empty() && !isWord(count)) ||
      (!parts[2].empty() && !(predicate && predicate.getType().isInteger(1))))
    return false;
  if (predicate)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, predicate, /*withElseRegion=*/false)
            .thenBlock());
  NVVM::MBarrierArriveOp::create(builder, Type(), address, count,
                                 NVVM::MemScopeKind::CTA, /*relaxed=*/false);
  return true;
}

void loopmap::raiseAssembly(Operation *root) {
  SmallVector<LLVM::InlineAsmOp> found;
  root->walk([&](LLVM::InlineAsmOp assembly) {
    // Without side effects, it is dead code.
    if (assembly->use_empty() && assembly.getHasSideEffects() &&
        assembly.getAsmString().contains("bar"))
      found.push_back(assembly);
  });
  for (LLVM::InlineAsmOp assembly : found) {
    root->getContext()->loadDialect<NVVM::NVVMDialect>();
    StringRef text = assembly.getAsmString().trim().rtrim("; ");
    AssemblyRaiser raiser{assembly};
    if (raiser.raiseBarrier(text) || raiser.raiseArrival(text))
      assembly.erase();
  }
}
