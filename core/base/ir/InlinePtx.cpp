//===- InlinePtx.cpp - Inline PTX, as the ops of nvvm that it spells ------===//

#include "core/base/ir/InlinePtx.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace loopmap;

namespace {
/// `@$2 mbarrier.init.shared.b64 [$0], $1`
struct PtxStatement {
  explicit PtxStatement(StringRef text);

  /// Takes the first part of the mnemonic, if it is one of `choices`.
  bool take(ArrayRef<StringRef> choices) {
    if (words.empty() || !llvm::is_contained(choices, words.front()))
      return false;
    words.erase(words.begin());
    return true;
  }
  /// Whether the rest of the mnemonic has only these parts.
  bool hasOnly(ArrayRef<StringRef> allowed) const {
    return llvm::all_of(words, [&](StringRef word) {
      return llvm::is_contained(allowed, word);
    });
  }

  StringRef guard;
  SmallVector<StringRef> words;
  /// Without their brackets and braces.
  SmallVector<StringRef> operands;
};

/// Each function that gives a `bool` says whether it has built the op. If not,
/// it has added nothing but constants.
class PtxRaiser {
public:
  explicit PtxRaiser(LLVM::InlineAsmOp assembly)
      : assembly(assembly), builder(assembly.getLoc(), assembly) {
    assembly.getConstraints().split(constraints, ',');
    outputs = llvm::count_if(
        constraints, [](StringRef each) { return each.starts_with('='); });
  }
  bool raise();

private:
  Value get(StringRef text);
  Value getInteger(StringRef text, unsigned bits);
  Value getPointer(StringRef text);
  Value getTied(size_t output);
  bool giveTied();
  void enterGuard();
  bool raiseStatement(PtxStatement &statement);
  bool raiseRegister(PtxStatement &statement);
  bool raiseFence(PtxStatement &statement);
  bool raiseBarrier(PtxStatement &statement);
  bool raiseMBarrier(PtxStatement &statement);
  bool raiseBox(PtxStatement &statement);
  bool raiseProduct(PtxStatement test, PtxStatement product);
  bool raiseSpin(StringRef text);

  LLVM::InlineAsmOp assembly;
  ImplicitLocOpBuilder builder;
  SmallVector<StringRef> constraints;
  size_t outputs;
  Value predicate;
};
} // namespace

PtxStatement::PtxStatement(StringRef text) {
  if (text.consume_front("@"))
    std::tie(guard, text) = llvm::getToken(text);
  auto [mnemonic, rest] = llvm::getToken(text);
  mnemonic.split(words, '.');
  llvm::SplitString(rest, operands, ",[]{} \t\r\n");
}

/// `text` is a number, or `$1`. The outputs have the first of those names.
Value PtxRaiser::get(StringRef text) {
  bool isName = text.consume_front("$");
  uint32_t number = 0;
  if (text.getAsInteger(isName ? 10 : 0, number))
    return {};
  if (!isName)
    return arith::ConstantIntOp::create(builder, int32_t(number), 32);
  return number >= outputs && number - outputs < assembly->getNumOperands()
             ? assembly->getOperand(number - outputs)
             : Value();
}

Value PtxRaiser::getInteger(StringRef text, unsigned bits) {
  Value value = get(text);
  return value && value.getType().isInteger(bits) ? value : Value();
}

Value PtxRaiser::getPointer(StringRef text) {
  Value value = get(text);
  return value && isa<LLVM::LLVMPointerType>(value.getType()) ? value : Value();
}

/// The input that shares its register with an output, if one does.
Value PtxRaiser::getTied(size_t output) {
  auto *found = llvm::find(constraints, std::to_string(output));
  return found == constraints.end()
             ? Value()
             : get("$" + std::to_string(found - constraints.begin()));
}

/// Replaces the outputs by what their registers hold at the start.
bool PtxRaiser::giveTied() {
  if (outputs == 0)
    return true;
  Value result = assembly.getRes();
  auto fields = dyn_cast<LLVM::LLVMStructType>(result.getType());
  SmallVector<Value> tied = llvm::map_to_vector(
      llvm::seq(outputs), [&](size_t output) { return getTied(output); });
  if (llvm::is_contained(tied, Value()) ||
      ValueRange(tied).getTypes() !=
          (fields ? TypeRange(fields.getBody()) : TypeRange(result.getType())))
    return false;
  Value whole = fields ? LLVM::PoisonOp::create(builder, fields) : tied.front();
  for (size_t field = 0; fields && field < outputs; ++field)
    whole = LLVM::InsertValueOp::create(builder, whole, tied[field],
                                        int64_t(field));
  result.replaceAllUsesWith(whole);
  return true;
}

/// For the ops that take no predicate of their own.
void PtxRaiser::enterGuard() {
  if (predicate)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, predicate, /*withElseRegion=*/false)
            .thenBlock());
}

/// `mov.u32 $0, %laneid`
bool PtxRaiser::raiseRegister(PtxStatement &statement) {
  ArrayRef<StringRef> operands = statement.operands;
  if (predicate || outputs != 1 || !statement.hasOnly({"u32", "b32", "s32"}) ||
      operands.size() != 2 || operands[0] != "$0" ||
      !operands[1].starts_with('%') ||
      !assembly.getRes().getType().isInteger(32))
    return false;
  std::string name = "nvvm.read.ptx.sreg." + operands[1].drop_front().str();
  if (!RegisteredOperationName::lookup(name, builder.getContext()))
    return false;
  assembly->replaceAllUsesWith(builder.OpBuilder::create(OperationState(
      builder.getLoc(), name, ValueRange(), assembly->getResultTypes())));
  return true;
}

bool PtxRaiser::raiseFence(PtxStatement &statement) {
  using enum NVVM::MemScopeKind;
  if (statement.take({"proxy"})) {
    if (!statement.take({"async"}) ||
        !statement.hasOnly({"global", "shared::cta", "shared::cluster"}))
      return false;
    enterGuard();
    NVVM::FenceProxyOp::create(builder, NVVM::ProxyKind::async, nullptr);
    return true;
  }
  statement.take({"sc", "acq_rel", "acquire", "release"});
  std::optional<NVVM::MemScopeKind> scope =
      statement.take({"gl"}) ? GPU
      : statement.words.size() == 1
          ? NVVM::symbolizeMemScopeKind(statement.words.pop_back_val())
          : std::nullopt;
  if (!scope || !statement.words.empty())
    return false;
  enterGuard();
  NVVM::MembarOp::create(builder, *scope);
  return true;
}

bool PtxRaiser::raiseBarrier(PtxStatement &statement) {
  statement.take({"cta"});
  bool reduces = statement.take({"red"}), waits = statement.take({"sync"});
  bool needsAll = reduces && statement.take({"and"});
  ArrayRef<StringRef> operands = statement.operands;
  Value vote;
  if (reduces) {
    if ((!needsAll && !statement.take({"or"})) || !statement.take({"pred"}) ||
        predicate || outputs != 1 || operands.size() < 3 ||
        operands[0] != "$0" || !assembly.getRes().getType().isInteger(1))
      return false;
    vote = getInteger(operands.back(), 1);
    if (!vote)
      return false;
    operands = operands.drop_front().drop_back();
  } else if (outputs != 0 || (!waits && !statement.take({"arrive"}))) {
    return false;
  }
  if (!statement.hasOnly({"aligned"}) || operands.empty() ||
      operands.size() > 2)
    return false;
  Value id = getInteger(operands[0], 32),
        threads = operands.size() == 2 ? getInteger(operands[1], 32) : Value();
  if (!id || (!threads && (operands.size() == 2 || (!waits && !reduces))))
    return false;
  enterGuard();
  if (reduces) {
    Type word = builder.getI32Type();
    auto barrier =
        NVVM::BarrierOp::create(builder, word, id, threads,
                                builder.getAttr<NVVM::BarrierReductionAttr>(
                                    needsAll ? NVVM::BarrierReduction::AND
                                             : NVVM::BarrierReduction::OR),
                                arith::ExtUIOp::create(builder, word, vote));
    assembly->replaceAllUsesWith(
        arith::TruncIOp::create(builder, vote.getType(), barrier.getRes()));
  } else if (!waits) {
    NVVM::BarrierArriveOp::create(builder, id, threads);
  } else if (operands[0] == "0" && !threads) {
    NVVM::Barrier0Op::create(builder);
  } else {
    NVVM::BarrierOp::create(builder, Type(), id, threads,
                            NVVM::BarrierReductionAttr(), Value());
  }
  return true;
}

bool PtxRaiser::raiseMBarrier(PtxStatement &statement) {
  bool inits = statement.take({"init"}), arrives = statement.take({"arrive"}),
       expects = statement.take({"expect_tx"}),
       completes = statement.take({"complete_tx"});
  ArrayRef<StringRef> operands = statement.operands;
  if (int(inits) + int(arrives || expects) + int(completes) != 1 ||
      !statement.hasOnly({"release", "cta", "cluster", "shared", "shared::cta",
                          "shared::cluster", "b64"}) ||
      !assembly->use_empty())
    return false;
  // An arrival first names where its token goes.
  if (arrives && !operands.empty())
    operands = operands.drop_front();
  if (operands.empty() || operands.size() > 2)
    return false;
  Value address = getPointer(operands[0]),
        count = operands.size() == 2 ? getInteger(operands[1], 32) : Value();
  if (!address || (!count && (operands.size() == 2 || !arrives || expects)))
    return false;
  auto scope = llvm::is_contained(statement.words, "cluster")
                   ? NVVM::MemScopeKind::CLUSTER
                   : NVVM::MemScopeKind::CTA;
  if (inits) {
    NVVM::MBarrierInitOp::create(builder, address, count, predicate);
    return true;
  }
  if (arrives && expects) {
    NVVM::MBarrierArriveExpectTxOp::create(builder, Type(), address, count,
                                           scope, /*relaxed=*/false, predicate);
    return true;
  }
  enterGuard();
  if (arrives)
    NVVM::MBarrierArriveOp::create(builder, Type(), address, count, scope,
                                   /*relaxed=*/false);
  else if (expects)
    NVVM::MBarrierExpectTxOp::create(builder, address, count, scope);
  else
    NVVM::MBarrierCompleteTxOp::create(builder, address, count, scope);
  return true;
}

/// What follows `cp.async.bulk.tensor`.
bool PtxRaiser::raiseBox(PtxStatement &statement) {
  StringRef dims = statement.words.empty() ? "" : statement.words.front();
  if (!statement.take({"1d", "2d", "3d", "4d", "5d"}))
    return false;
  size_t rank = dims.front() - '0';
  bool isOfBlock = statement.take({"shared::cta"}),
       loads = isOfBlock || statement.take({"shared::cluster"}),
       multicasts = llvm::is_contained(statement.words, "multicast::cluster");
  ArrayRef<StringRef> operands = statement.operands;
  if (!statement.take({"global"}) ||
      !(loads ? statement.hasOnly({"tile", "mbarrier::complete_tx::bytes",
                                   "multicast::cluster"})
              : statement.hasOnly({"shared::cta", "tile", "bulk_group"})) ||
      operands.size() != rank + 2 + size_t(loads) + size_t(multicasts))
    return false;
  Value mask = multicasts ? getInteger(operands.consume_back(), 16) : Value();
  // A load has its tile, map, box and mbarrier. A store has its tile last.
  Value first = getPointer(operands.front()),
        last = getPointer(operands.back()),
        map = getPointer(operands[loads ? 1 : 0]);
  SmallVector<Value> box =
      llvm::map_to_vector(operands.drop_back().take_back(rank),
                          [&](StringRef text) { return getInteger(text, 32); });
  if (!first || !last || !map || (multicasts && !mask) ||
      llvm::is_contained(box, Value()))
    return false;
  if (loads)
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        builder, first, map, box, last, ValueRange(), mask, Value(),
        NVVM::TMALoadMode::TILE, isOfBlock, nullptr, predicate);
  else
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
        builder, map, last, box, Value(), NVVM::TMAStoreMode::TILE, predicate);
  return true;
}

/// `setp.ne.b32 p, $10, 0` and `wgmma.mma_async... {$0, ...}, $8, $9, p, 1, 1`
bool PtxRaiser::raiseProduct(PtxStatement test, PtxStatement product) {
  static const llvm::Regex shapePattern("^m64n([0-9]{1,3})k([0-9]{1,3})$");
  SmallVector<StringRef, 3> shape;
  llvm::erase(product.words, "sync");
  llvm::erase(product.words, "aligned");
  size_t count = product.words.size();
  llvm::erase(product.words, "satfinite");
  bool saturates = count != product.words.size();
  if (!test.take({"setp"}) || !test.take({"ne"}) || test.words.size() != 1 ||
      test.operands.size() != 3 || test.operands[2] != "0" ||
      !test.guard.empty() || !product.guard.empty() ||
      !product.take({"wgmma"}) || !product.take({"mma_async"}) ||
      product.words.size() != 4 ||
      !shapePattern.match(product.words[0], &shape) || outputs < 2 ||
      product.operands.size() < outputs + 3 ||
      product.operands[outputs + 2] != test.operands[0])
    return false;
  for (size_t output : llvm::seq(outputs))
    if (product.operands[output] != "$" + std::to_string(output))
      return false;
  auto getNumber = [&](StringRef text) {
    Value value = get(text);
    return value ? getConstantIntValue(value) : std::nullopt;
  };
  // The scales of A and B, and whether each is transposed.
  std::array<std::optional<int64_t>, 4> numbers = {1, 1, 0, 0};
  for (auto [number, text] :
       llvm::zip(numbers, ArrayRef(product.operands).drop_front(outputs + 3)))
    number = getNumber(text);
  std::optional<int64_t> accumulates = getNumber(test.operands[1]);
  auto sums = NVVM::symbolizeWGMMATypes(product.words[1]),
       lhsType = NVVM::symbolizeWGMMATypes(product.words[2]),
       rhsType = NVVM::symbolizeWGMMATypes(product.words[3]);
  Value lhs = getInteger(product.operands[outputs], 64),
        rhs = getInteger(product.operands[outputs + 1], 64);
  Value result = assembly.getRes();
  if (!accumulates || llvm::is_contained(numbers, std::nullopt) || !sums ||
      !lhsType || !rhsType || !lhs || !rhs)
    return false;
  auto getScale = [](std::optional<int64_t> number) {
    return number < 0 ? NVVM::WGMMAScaleIn::neg : NVVM::WGMMAScaleIn::one;
  };
  // The result stands in for the first sums, until `giveTied` replaces it.
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  auto mma = NVVM::WgmmaMmaAsyncOp::create(
      builder, result.getType(), result, lhs, rhs,
      builder.getAttr<NVVM::MMAShapeAttr>(64, std::stoi(shape[1].str()),
                                          std::stoi(shape[2].str())),
      *lhsType, *rhsType, *sums,
      *accumulates ? NVVM::WGMMAScaleOut::one : NVVM::WGMMAScaleOut::zero,
      getScale(numbers[0]), getScale(numbers[1]),
      numbers[2] == 0 ? NVVM::MMALayout::row : NVVM::MMALayout::col,
      numbers[3] == 0 ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      saturates ? builder.getAttr<NVVM::MMAIntOverflowAttr>(
                      NVVM::MMAIntOverflow::satfinite)
                : nullptr);
  builder.setInsertionPoint(mma);
  if (!giveTied()) {
    mma.erase();
    return false;
  }
  for (OpOperand *use : uses)
    use->set(mma);
  return true;
}

/// The loop that MLIR writes for nvvm.mbarrier.try_wait.parity.
bool PtxRaiser::raiseSpin(StringRef text) {
  static const llvm::Regex pattern(
      R"(^\{ \.reg \.pred ([A-Za-z0-9_]+); ([A-Za-z0-9_]+): )"
      R"(mbarrier\.try_wait\.parity(\.shared)?\.b64 \1, \[(\$[0-9])\], )"
      R"((\$[0-9]), (\$[0-9]); @\1 bra\.uni ([A-Za-z0-9_]+); bra\.uni \2; \7: \}$)");
  SmallVector<StringRef> words, parts;
  llvm::SplitString(text, words);
  std::string spaced = llvm::join(words, " ");
  if (outputs != 0 || !pattern.match(spaced, &parts))
    return false;
  Value address = getPointer(parts[4]), parity = getInteger(parts[5], 32),
        ticks = getInteger(parts[6], 32);
  if (!address || !parity || !ticks)
    return false;
  NVVM::MBarrierTryWaitParityOp::create(builder, address, parity, ticks);
  return true;
}

bool PtxRaiser::raiseStatement(PtxStatement &statement) {
  if (!statement.guard.empty()) {
    predicate = getInteger(statement.guard, 1);
    if (!predicate)
      return false;
  }
  if (statement.take({"mov"}))
    return raiseRegister(statement);
  // Without side effects, any other is dead code, or may be moved.
  if (!assembly.getHasSideEffects())
    return false;
  // The ops of nvvm ask that a whole warp comes to one instruction.
  if (statement.take({"bar"}) ||
      (llvm::is_contained(statement.words, "aligned") &&
       statement.take({"barrier"})))
    return raiseBarrier(statement);
  if (statement.take({"mbarrier"}))
    return raiseMBarrier(statement);
  if (outputs != 0)
    return false;
  if (statement.take({"fence", "membar"}))
    return raiseFence(statement);
  if (statement.take({"nanosleep", "prefetch"}))
    return true;
  return statement.take({"cp"}) && statement.take({"async"}) &&
         statement.take({"bulk"}) &&
         (statement.take({"prefetch"}) ||
          (statement.take({"tensor"}) && raiseBox(statement)));
}

bool PtxRaiser::raise() {
  StringRef text = assembly.getAsmString().trim(), body = text;
  if (body.consume_front("{") && !body.consume_back("}"))
    return false;
  SmallVector<PtxStatement, 2> statements;
  for (StringRef each : llvm::split(body, ';'))
    if (each = each.trim(); !each.empty() && !each.starts_with(".reg"))
      statements.emplace_back(each);
  if ((outputs != 0) != (assembly->getNumResults() != 0))
    return false;
  if (statements.empty())
    return giveTied();
  if (statements.size() == 1)
    return raiseStatement(statements.front());
  return assembly.getHasSideEffects() &&
         (statements.size() == 2 ? raiseProduct(statements[0], statements[1])
                                 : raiseSpin(text));
}

void loopmap::raiseInlinePtx(Operation *root) {
  root->walk([](LLVM::InlineAsmOp assembly) {
    assembly.getContext()
        ->loadDialect<arith::ArithDialect, NVVM::NVVMDialect,
                      scf::SCFDialect>();
    if (PtxRaiser(assembly).raise())
      assembly.erase();
  });
}
