//===- Alignment.cpp - Accesses that break the alignment of their ops -----===//

#include "core/analysis/proof/Alignment.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/PassedValues.h"
#include "core/analysis/facts/ViewBounds.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/HiddenControl.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>
#include <numeric>

using namespace loopmap;

namespace {
struct AlignmentCheck {
  Kernel &kernel;
  const ValueNames &names;
  Budget budget;
  AlignmentReport report;
  std::map<Var, int64_t> statedFactors;
  DenseSet<Operation *> seenClaims;

  void check(const Access &access, int64_t bytes);
  int64_t getKnownFactor(const Linear &form, int64_t limit,
                         unsigned effort = 6);
  int64_t getStatedFactor(Var argument);
  void checkSize(const Access &read);
  void checkClaims(const Access &access);
  void assume(Value buffer, int64_t bytes);
  std::optional<Linear> findOffset(const Access &access, int64_t bytes);
  SmallVector<Linear, 0> findNeededFactors(const Linear &offset, int64_t bytes);
  Solution solveForCaller(const FaultQuery &query, const Linear &offset);
};
} // namespace

void AlignmentCheck::assume(Value buffer, int64_t bytes) {
  for (AlignmentReport::Assumption &known : report.assumptions) {
    if (known.buffer != buffer)
      continue;
    known.bytes = std::max(known.bytes, bytes);
    return;
  }
  report.assumptions.push_back({buffer, bytes});
}

/// The power of two of which the host's tests make `argument` a multiple.
int64_t AlignmentCheck::getStatedFactor(Var argument) {
  constexpr int64_t largest = 128;
  auto [entry, isNew] = statedFactors.try_emplace(argument, 1);
  if (!isNew)
    return entry->second;
  IndexModel &model = kernel.model;
  SmallVector<Linear> facts;
  model.getScope(kernel.getRoot()->getBlock()).collectConditions(facts);
  model.collectFacts(kernel.getRoot(), facts);
  for (int64_t &factor = entry->second; factor < largest; factor *= 2) {
    SmallVector<Linear> conditions = {
        model.vars.mod(Linear::of(argument), 2 * factor) - 1};
    addRelatedFacts(model.vars, facts, conditions);
    if (Budget own;
        conditions.size() == 1 ||
        solve(model.vars, conditions, own).verdict != Verdict::Absent)
      break;
  }
  return entry->second;
}

/// Whether `form` uses `var` only to multiply by it.
static bool isOnlyFactor(const VarTable &vars, const Linear &form, Var var) {
  return form.getFactor(var) == 0 &&
         llvm::all_of(vars.collectVars(form), [&](Var user) {
           return vars[user].kind == VarInfo::Kind::Product ||
                  llvm::none_of(vars[user].operands, [&](const Linear &input) {
                    return input.getFactor(var) != 0;
                  });
         });
}

/// A constant of which `form` is a multiple, up to the power of two `limit`.
int64_t AlignmentCheck::getKnownFactor(const Linear &form, int64_t limit,
                                       unsigned effort) {
  const VarTable &vars = kernel.model.vars;
  int64_t common = std::gcd(limit, form.getOffset());
  for (auto [var, factor] : form.getTerms()) {
    const VarInfo &info = vars[var];
    int64_t own = std::gcd(limit, factor), inner = 1;
    auto getOf = [&](size_t operand) {
      return getKnownFactor(info.operands[operand], limit, effort - 1);
    };
    if (own >= common || effort == 0)
      inner = 1;
    else if (info.isArgument())
      inner = getStatedFactor(var);
    else if (info.kind == VarInfo::Kind::Product)
      inner = getOf(0) * getOf(1);
    else if (info.kind == VarInfo::Kind::Select)
      inner = std::min(getOf(1), getOf(2));
    else if (info.kind == VarInfo::Kind::Min ||
             info.kind == VarInfo::Kind::BitXor)
      inner = std::min(getOf(0), getOf(1));
    // The host may have tested a size that is no argument.
    if (own * inner < common && effort != 0 &&
        (info.dim || info.kind >= VarInfo::Kind::Min) &&
        info.depth <= kernel.model.getScope(kernel.getRoot()->getBlock()).depth)
      inner = std::max(inner, getStatedFactor(var));
    common = std::gcd(common, own * std::min(inner, limit));
  }
  return form.hasOverflowed() ? 1 : common;
}

static bool isBehindView(IndexModel &model, const Access &access) {
  return access.resolved.memref.getDefiningOp<memref::ViewOp>() ||
         mayBeShifted(model, access.resolved.memref);
}

/// A pointer may lead between two elements.
static bool isByPointer(const Access &access) {
  return isa<LLVM::LoadOp, LLVM::StoreOp, LLVM::AtomicRMWOp,
             LLVM::AtomicCmpXchgOp>(access.op);
}

/// The hardware does not clamp the size of a copy, nor round it.
void AlignmentCheck::checkSize(const Access &read) {
  IndexModel &model = kernel.model;
  Operation *op = read.op;
  Value size;
  int64_t most = 0;
  if (auto copy = dyn_cast<nvgpu::DeviceAsyncCopyOp>(op))
    std::tie(size, most) =
        std::pair(copy.getSrcElements(), copy.getDstElements().getSExtValue());
  else if (auto copy = dyn_cast<NVVM::CpAsyncOp>(op))
    std::tie(size, most) = std::pair(copy.getCpSize(), copy.getSize());
  else if (auto copy = dyn_cast<NVVM::CpAsyncBulkGlobalToSharedClusterOp>(op))
    size = copy.getSize();
  else if (auto copy = dyn_cast<NVVM::CpAsyncBulkSharedCTAToGlobalOp>(op))
    size = copy.getSize();
  if (!size)
    return;
  Linear form = model.get(size);
  Linear isWrong = most != 0
                       ? model.vars.max(negateCondition(form), form - most - 1)
                       : model.vars.mod(form, 16) - 1;
  if (model.vars.getRange(isWrong).hi < 0)
    return;
  SmallVector<Linear> conditions = {isWrong}, facts;
  read.scope->collectConditions(conditions);
  model.collectFacts(op, facts);
  addRelatedFacts(model.vars, facts, conditions);
  if (solve(model.vars, conditions, budget).verdict != Verdict::Absent)
    report.doubt.add({UnknownCause::CopySize, op, size});
}

/// In bytes from an address that is aligned, or that the caller must align.
std::optional<Linear> AlignmentCheck::findOffset(const Access &access,
                                                 int64_t bytes) {
  IndexModel &model = kernel.model;
  const Place &place = access.resolved;
  auto type = cast<MemRefType>(place.memref.getType());
  std::optional<int64_t> unit = getElementBytes(type);
  SmallVector<ByteAddress, 1> addresses;
  if (!isByPointer(access))
    addresses = getByteAddresses(model, place);
  else if (auto own = getByteAddress(model, getAddressOperand(access.op)))
    addresses = {*own};
  for (const ByteAddress &each : addresses)
    if (getBufferKind(each.origin) == BufferKind::Argument)
      assume(each.origin, bytes);
  // The driver refuses a descriptor whose dynamic strides are not aligned.
  if (getTmaDescriptor(access.op) && !access.isWorkgroup() && unit &&
      !type.hasStaticShape()) {
    Linear column = access.written.subscripts.back() * *unit;
    Linear rows = addresses.empty() ? 0 : addresses.front().offset - column;
    column.add(rows.getOffset());
    for (auto [var, factor] : rows.getTerms())
      if (model.vars[var].kind != VarInfo::Kind::Product &&
          !model.vars[var].dim)
        column.add(Linear::of(var), factor);
    return column;
  }
  // They share their offset.
  if (!addresses.empty())
    return addresses.front().offset;

  // Of an argument whose offset is not stated, the first element is the start.
  SmallVector<int64_t> strides;
  int64_t start = 0;
  auto claim = access.written.memref.getDefiningOp<memref::AssumeAlignmentOp>();
  bool isClaimed = claim && claim.getMemref() == place.memref &&
                   claim.getAlignment() >= bytes &&
                   type.getLayout().isIdentity();
  if (!unit || isByPointer(access) || place.isFlat ||
      (getBufferKind(place.memref) != BufferKind::Argument &&
       !isDeclaredBuffer(place.memref) && !isClaimed) ||
      failed(type.getStridesAndOffset(strides, start)))
    return std::nullopt;
  Linear element, size = 1;
  for (size_t dim = type.getRank(); dim-- != 0;) {
    const Linear &index = place.subscripts[dim];
    if (ShapedType::isStatic(strides[dim]))
      element.add(index, strides[dim]);
    else if (type.getLayout().isIdentity())
      element.add(model.vars.multiply(index, size));
    else if (index != 0)
      return std::nullopt;
    size = model.vars.multiply(size, model.getSize(place.memref, dim));
  }
  assume(place.memref, bytes);
  return element * *unit;
}

/// The least that the arguments must be multiples of, for `offset` to be one of
/// `bytes`. Empty if that does not suffice.
SmallVector<Linear, 0> AlignmentCheck::findNeededFactors(const Linear &offset,
                                                         int64_t bytes) {
  VarTable &vars = kernel.model.vars;
  std::map<Var, int64_t> stated;
  for (Var var : vars.collectVars(offset))
    if (vars[var].isArgument()) {
      stated[var] = getStatedFactor(var);
      statedFactors[var] = std::max(stated[var], bytes);
    }
  auto suffices = [&] { return getKnownFactor(offset, bytes) == bytes; };
  SmallVector<Linear, 0> needs;
  bool canSuffice = suffices();
  for (auto [var, known] : stated) {
    int64_t &factor = statedFactors[var];
    for (; canSuffice && factor > known; factor /= 2)
      if (llvm::SaveAndRestore half(factor, factor / 2); !suffices())
        break;
    if (canSuffice && factor > known)
      needs.push_back(-vars.mod(Linear::of(var), factor));
  }
  for (auto [var, known] : stated)
    statedFactors[var] = known;
  return needs;
}

/// A fault that only some arguments have is the caller's to avoid.
Solution AlignmentCheck::solveForCaller(const FaultQuery &query,
                                        const Linear &offset) {
  VarTable &vars = kernel.model.vars;
  // The length of a row is the caller's business, but a fault may not need it.
  SmallVector<std::pair<Var, int64_t>> strides;
  bool isCallers = false;
  for (Var var : vars.collectVars(offset)) {
    const VarInfo &info = vars[var];
    if (info.dim && info.isArgument() && isOnlyFactor(vars, offset, var))
      strides.emplace_back(var, 1024);
    else
      isCallers |= info.isArgument();
  }
  Solution solution = solve(
      vars, query.specialize(vars, findFixedValues(vars, query.fault)).fault,
      budget);
  if (solution.verdict == Verdict::Absent)
    return solution;
  if (!isCallers && strides.empty())
    return solveForAnyLaunch(kernel, query, solve(vars, query.fault, budget),
                             budget);
  if (std::optional<Solution> called = solveForCallers(kernel, query, budget))
    return *called;
  if (!isCallers) {
    FaultQuery roomy = query.specialize(vars, strides);
    Budget search(Budget::Effort::Search);
    if (Solution found = solveForAnyLaunch(
            kernel, roomy, solve(vars, roomy.fault, search), search);
        found.verdict == Verdict::Found) {
      found.point.append(strides);
      return found;
    }
  }
  return {.verdict = Verdict::Unknown, .limit = solution.limit};
}

void AlignmentCheck::check(const Access &access, int64_t bytes) {
  IndexModel &model = kernel.model;
  VarTable &vars = model.vars;
  std::optional<int64_t> unit =
      getElementBytes(cast<ShapedType>(access.resolved.memref.getType()));
  // The elements of a memref are aligned to their size, unless a view shifts
  // it.
  if (unit && *unit % bytes == 0 && access.isExact &&
      !isBehindView(model, access))
    return;
  UnknownReason reason{UnknownCause::MaybeMisaligned, access.op, access.buffer};
  std::optional<Linear> address = findOffset(access, bytes);
  if (!address)
    return report.doubt.add(reason);

  // Each row of a warp's matrix, or of TMA's box, is a run of its own.
  DenseMap<Var, Linear> first;
  bool isMatrix = access.isAsync()
                      ? !access.isWorkgroup() && access.elements.size() > 1
                      : access.maker == Access::Maker::Warp;
  for (const Linear &element : access.elements)
    for (const Linear::Term &term : element.getTerms())
      if (!isMatrix || address->getFactor(term.var) == unit)
        first[term.var] = 0;
  Linear offset = vars.rewrite(*address, first);
  if (getKnownFactor(offset, bytes) == bytes)
    return;

  FaultQuery query;
  SmallVector<Linear> conditions, facts;
  access.collectConditions(conditions);
  for (const Linear &condition : conditions)
    query.require(vars.rewrite(condition, first));
  query.fault.push_back(vars.mod(offset, bytes) - 1);
  model.collectFacts(access.op, facts);
  addRelatedFacts(vars, facts, query.fault);
  Solution solution = solveForCaller(query, offset);
  if (solution.verdict == Verdict::Absent)
    return;
  if (solution.verdict != Verdict::Found) {
    reason.needs = findNeededFactors(offset, bytes);
    reason.awaitsSolver = solution.limit == Solution::Limit::QuickTiers;
    return report.doubt.add(reason);
  }
  if (!access.isExact && !isByPointer(access))
    return report.doubt.add(explainUnknownBuffers(access, access));
  if (Operation *unknown = findHiddenExit(kernel, access.op))
    return report.doubt.add({UnknownCause::HiddenControl, unknown});

  Valuation valuation = solution.getValuation(vars);
  auto getValue = [&](const Linear &form) {
    return valuation.getValue(form).value_or(0);
  };
  std::string worker = kernel.getWorker(*access.scope, getValue, names).str();
  report.faults.push_back(
      {access.op,
       llvm::formatv("{0} {1} {2} at byte {3}, and {4} needs a multiple of "
                     "{5}{6}",
                     worker.empty() ? "the kernel" : worker,
                     access.writes ? "writes" : "reads",
                     describeElement(access.resolved, valuation, names),
                     getValue(offset), access.op->getName().getStringRef(),
                     bytes, describeSymbols(model, solution, names))});
}

/// An `assume_alignment` of a view is trusted, unless it is shown to be false.
void AlignmentCheck::checkClaims(const Access &access) {
  // In a graph region, views may form a circle.
  for (Value view = access.written.memref; view && view != access.buffer;
       view = getViewSource(view)) {
    auto claim = view.getDefiningOp<memref::AssumeAlignmentOp>();
    if (!claim || !getViewSource(claim.getMemref()) ||
        !seenClaims.insert(claim).second)
      continue;
    llvm::SaveAndRestore doubt(report.doubt);
    Access whole = getWholeAccess(kernel.model, access.op, view);
    whole.reads = access.reads;
    whole.writes = access.writes;
    if (whole.isLocated() && !getTmaDescriptor(access.op) &&
        !isByPointer(access))
      check(whole, claim.getAlignment());
  }
}

AlignmentReport loopmap::findMisalignments(Kernel &kernel,
                                           const ValueNames &names,
                                           Budget budget) {
  constexpr size_t maxFindings = 8;
  AlignmentCheck check{kernel, names, budget};
  std::vector<Misalignment> &faults = check.report.faults;
  for (const Access &access : kernel.accesses) {
    if (!access.isLocated() || !isa<MemRefType>(access.buffer.getType()) ||
        faults.size() == maxFindings ||
        (!faults.empty() && faults.back().op == access.op))
      continue;
    int64_t bytes = getRequiredAlignment(access, kernel.model.getTarget());
    if (auto type = cast<ShapedType>(access.resolved.memref.getType());
        isBehindView(kernel.model, access) && getElementBytes(type) &&
        !isByPointer(access) && !isa<memref::CopyOp>(access.op))
      bytes = std::max(bytes, getAlignmentInBytes(type));
    check.checkClaims(access);
    if (access.isAsync() && access.reads)
      check.checkSize(access);
    if (bytes > 1 && llvm::isPowerOf2_64(bytes) && llvm::isInt<20>(bytes))
      check.check(access, bytes);
  }
  return std::move(check.report);
}
