//===- TrustedOps.cpp - The declared meanings behind a proof --------------===//

#include "core/analysis/plan/TrustedOps.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/SetVector.h"

using namespace loopmap;

static std::string describeDeclaration(const DeclaredOp &declared) {
  switch (declared.kind) {
  case DeclaredOp::Kind::Uniform:
    return "touches no memory and gives all threads the same";
  case DeclaredOp::Kind::Pure:
    return declared.numbers.empty() ? "touches no memory"
                                    : "gives a view of its operand";
  case DeclaredOp::Kind::Identity:
    return declared.numbers.empty()
               ? "gives its operand, whatever its attributes say"
               : "gives its operand, which is in the range that it promises";
  case DeclaredOp::Kind::Buffer:
    return "names a buffer as large as its type";
  case DeclaredOp::Kind::Register:
    return ("acts like " + declared.name).str();
  case DeclaredOp::Kind::Effects:
    return declared.slice.empty() ? "has only the effects of its definition"
                                  : "touches only its slice";
  }
  llvm_unreachable("all kinds are handled");
}

/// Empty unless something is declared of `op`.
static std::string describeTrust(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (std::optional<DeclaredOp> declared = findDeclaration(op))
    return (name + " " + describeDeclaration(*declared)).str();
  auto written =
      dyn_cast_if_present<StringAttr>(op->getDiscardableAttr(declaredAttrName));
  return written ? (written.getValue() + " acts like " + name).str() : "";
}

SmallVector<std::string> loopmap::describeTrustedOps(Operation *kernel) {
  SmallVector<std::string> trusted;
  SetVector<Value> outside;
  auto visit = [&](Operation *op) {
    if (std::string words = describeTrust(op); !words.empty())
      trusted.push_back(std::move(words));
    for (Value operand : op->getOperands())
      if (!kernel->isAncestor(operand.getParentBlock()->getParentOp()))
        outside.insert(operand);
  };
  kernel->walk<WalkOrder::PreOrder>(visit);
  // The loops and tests around it bound its values too.
  for (Operation *op = kernel; (op = op->getParentOp());)
    outside.insert_range(op->getOperands());

  // The list grows on the way.
  for (size_t next = 0; next < outside.size();) {
    Value value = outside[next++];
    Operation *op = value.getDefiningOp();
    if (op && op->hasTrait<OpTrait::ConstantLike>())
      continue;
    bool isInteger = value.getType().isIntOrIndex();
    // Tokens and whole tensors lead only to earlier kernels.
    if (op && (isInteger || isa<BaseMemRefType>(value.getType())))
      op->walk(visit);
    else if (op && op->getNumRegions() == 0 &&
             (!op->isRegistered() ||
              isa<ShapedType, FloatType>(value.getType())))
      visit(op);
    // A promise about a value holds wherever that value is used.
    if (isInteger)
      for (Operation *user : value.getUsers())
        if (isDeclaredAs(user, DeclaredOp::Kind::Identity) &&
            !findDeclaration(user)->numbers.empty())
          visit(user);
  }
  return trusted;
}
