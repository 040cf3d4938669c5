//===- Foreign.cpp - What belongs to another project's dialect ------------===//

#include "core/text/source/Foreign.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/text/syntax/Lexer.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/DeviceMappingInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static bool canBeCopied(Operation *standIn) {
  std::optional<DeclaredOp> declared = findDeclaration(standIn);
  return declared && declared->touchesNothing() &&
         declared->kind != DeclaredOp::Kind::Register &&
         standIn->getNumRegions() == 0;
}

Operation *loopmap::findStandIn(Operation *scope) {
  Operation *found = nullptr;
  scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
    found = isStandIn(op) && !canBeCopied(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

std::string loopmap::restoreForeignValues(StringRef printed) {
  std::vector<TextEdit> edits;
  Lexer lexer(printed);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next()) {
    StringRef string = token.range.in(printed);
    if (token.kind == Token::AliasName &&
        string.drop_front().starts_with(unreadPrefix))
      edits.push_back({{token.range.begin + 1,
                        token.range.begin + 1 + unreadPrefix.size()}});
    if (!string.starts_with("\"#") ||
        !printed.substr(token.range.end).starts_with('>'))
      continue;
    std::string &text = edits.emplace_back(TextEdit{token.range}).text;
    for (string = string.trim('"'); !string.empty();) {
      char c = string.front();
      size_t length = c != '\\' ? 1 : string.starts_with("\\\\") ? 2 : 3;
      text +=
          length == 3 ? llvm::fromHex(string.substr(1, 2)) : std::string(1, c);
      string = string.substr(length);
    }
  }
  return applyEdits(printed, edits);
}

namespace {
template <typename T>
struct MemRefElement
    : MemRefElementTypeInterface::ExternalModel<MemRefElement<T>, T> {};

struct OpaqueVectorElement
    : VectorElementTypeInterface::ExternalModel<OpaqueVectorElement,
                                                OpaqueType> {};

struct OpaqueMapping
    : DeviceMappingAttrInterface::ExternalModel<OpaqueMapping, OpaqueAttr> {
  int64_t getMappingId(Attribute) const { return 0; }
  bool isLinearMapping(Attribute) const { return false; }
  int64_t getRelativeIndex(Attribute) const { return 0; }
};
} // namespace

void loopmap::admitOpaqueValues(MLIRContext &context) {
  OpaqueType::attachInterface<MemRefElement<OpaqueType>, OpaqueVectorElement>(
      context);
  OpaqueAttr::attachInterface<OpaqueMapping>(context);
}

void loopmap::admitLlvmElements(MLIRContext &context) {
  using namespace LLVM;
  context.loadDialect<LLVMDialect>();
  LLVMPointerType::attachInterface<MemRefElement<LLVMPointerType>>(context);
  LLVMStructType::attachInterface<MemRefElement<LLVMStructType>>(context);
  LLVMArrayType::attachInterface<MemRefElement<LLVMArrayType>>(context);
}
