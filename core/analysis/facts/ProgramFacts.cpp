//===- ProgramFacts.cpp - What is known across functions ------------------===//

#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/CallRecords.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/ExportedShape.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

/// Looking up an interface is slow, so the commonest ops are turned away first.
static bool isPlainCall(Operation *op) {
  return !isa_and_present<arith::ArithDialect, memref::MemRefDialect,
                          scf::SCFDialect>(op->getDialect()) &&
         isa<CallOpInterface>(op) && !isa<gpu::LaunchFuncOp>(op);
}

/// The ops in `sight` that are not modules, from any depth of modules.
static SmallVector<Operation *> findOutermostCode(Operation *sight) {
  SmallVector<Operation *> found;
  sight->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->hasTrait<OpTrait::SymbolTable>())
      return WalkResult::advance();
    found.push_back(op);
    return WalkResult::skip();
  });
  return found;
}

ProgramFacts::ProgramFacts(Operation *sight,
                           std::shared_ptr<const LinkedFacts> facts,
                           function_ref<Location(size_t)> locate)
    : sight(sight), linked(std::move(facts)) {
  if (!linked)
    return;
  for (const auto &function : linked->functions)
    linkedFunctions[function->path] = function.get();
  for (size_t index : llvm::seq(linked->launches.size()))
    linkedPlaces.push_back(locate(index));
}

ProgramFacts::~ProgramFacts() {
  if (marked.empty())
    return;
  // Some may have been erased since.
  for (Operation *op : findOutermostCode(sight))
    if (auto function = dyn_cast<FunctionOpInterface>(op);
        function && marked.contains(op))
      removeArgumentMarks(function);
}

//===----------------------------------------------------------------------===//
// The call graph
//===----------------------------------------------------------------------===//

Operation *ProgramFacts::lookUp(Operation *user, SymbolRefAttr name) {
  return seesSymbols() ? symbols.lookupNearestSymbolFrom(user, name) : nullptr;
}

Operation *ProgramFacts::resolve(Operation *op) {
  SymbolRefAttr name;
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
    name = launch.getKernel();
  else if (isPlainCall(op))
    name = dyn_cast_if_present<SymbolRefAttr>(
        cast<CallOpInterface>(op).getCallableForCallee());
  return name ? lookUp(op, name) : nullptr;
}

void ProgramFacts::survey() {
  if (std::exchange(isSurveyed, true))
    return;
  sight->walk([&](Operation *op) {
    if (isa<gpu::HostRegisterOp>(op))
      registrations.push_back(op);
    Operation *function = resolve(op);
    if (!function)
      return;
    (isPlainCall(op) ? calls : sites)[function].push_back(op);
    if (isPlainCall(op) && !function->isAncestor(op))
      called.insert(function);
  });
  if (!sites.empty())
    addUnreadSites();
}

/// Any other op that names a kernel may launch it, with any sizes and operands.
void ProgramFacts::addUnreadSites() {
  sight->walk([&](Operation *op) {
    if (isa<gpu::LaunchFuncOp>(op))
      return;
    op->getAttrDictionary().walk([&](SymbolRefAttr name) {
      if (name.getNestedReferences().empty())
        return;
      if (auto known = sites.find(lookUp(op, name));
          known != sites.end() && known->second.back())
        known->second.push_back(nullptr);
    });
  });
}

ArrayRef<Operation *> ProgramFacts::getCalls(Operation *function) {
  survey();
  auto found = calls.find(function);
  return found == calls.end() ? ArrayRef<Operation *>() : found->second;
}

SetVector<Operation *>
ProgramFacts::findReachable(ArrayRef<Operation *> roots) {
  SetVector<Operation *> reached;
  auto addCallees = [&](Operation *code) {
    code->walk([&](Operation *op) {
      if (Operation *callee = isPlainCall(op) ? resolve(op) : nullptr)
        reached.insert(callee);
    });
  };
  llvm::for_each(roots, addCallees);
  for (size_t next = 0; next != reached.size();)
    addCallees(reached[next++]);
  return reached;
}

void ProgramFacts::insertAfter(Operation *original, Operation *copy) {
  summaries[copy] = summarizeFunction(original);
  if (marked.contains(original))
    marked.insert(copy);
  symbols.getSymbolTable(original->getParentOp())
      .insert(copy, std::next(original->getIterator()));
}

//===----------------------------------------------------------------------===//
// What callees do
//===----------------------------------------------------------------------===//

static CalleeSummary summarizeOp(Operation *op) {
  CalleeSummary summary{.hasParallelLoop = isParallelLoop(op)};
  GpuOp facts = getGpuOp(op);
  StringRef name = op->getName().getStringRef();
  // A thread runs a callee's loops in order, where their iterations cannot
  // meet.
  if (facts.crew == GpuOp::ConvergenceScope::Host ||
      (facts.isCollective() && getOutermostLoop(op))) {
    summary.hostOp = name;
  } else if (facts.crew != GpuOp::ConvergenceScope::Anyone) {
    summary.crewOp = name;
    summary.convergence = facts;
  }
  if (facts.readsRegister() && facts.result <= GpuOp::Result::WarpId)
    summary.threadId = name;
  return summary;
}

static void mergeInto(CalleeSummary &summary, const CalleeSummary &other) {
  summary.hasParallelLoop |= other.hasParallelLoop;
  summary.unseen = std::max(summary.unseen, other.unseen);
  if (!summary.hostOp)
    summary.hostOp = other.hostOp;
  if (!summary.threadId)
    summary.threadId = other.threadId;
  if (other.convergence.crew > summary.convergence.crew) {
    summary.crewOp = other.crewOp;
    summary.convergence = other.convergence;
  }
}

/// Callees come before their callers. Functions that call each other share one
/// summary, since each reaches all that the others hold.
void ProgramFacts::summarizeAll() {
  llvm::SaveAndRestore running(isSummarizing, true);
  const CallGraph graph(sight);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    SmallVector<Operation *, 1> functions;
    for (const CallGraphNode *node : *cycle)
      if (Operation *op = node->isExternal()
                              ? nullptr
                              : node->getCallableRegion()->getParentOp();
          hasBody(op) && summaries.try_emplace(op).second)
        functions.push_back(op);
    CalleeSummary joined;
    for (Operation *function : functions) {
      joined.needsKernel |= needsKernel(function);
      function->getRegion(0).walk([&](Operation *op) {
        mergeInto(joined, isPlainCall(op) ? summarize(op) : summarizeOp(op));
      });
    }
    for (Operation *function : functions) {
      joined.results =
          findResultSources(cast<FunctionOpInterface>(function), *this);
      summaries[function] = joined;
    }
  }
}

/// The functions of NVIDIA's and AMD's math libraries only compute a value.
static bool isMathLibraryFunction(Operation *function) {
  StringRef name = SymbolTable::getSymbolName(function);
  return name.starts_with("__nv_") || name.starts_with("__ocml_");
}

const CalleeSummary &ProgramFacts::summarizeFunction(Operation *function) {
  using enum CalleeSummary::Unseen;
  static const CalleeSummary empty, undefined{.unseen = Undefined},
      outOfScope{.unseen = OutOfScope};
  if (!seesSymbols())
    return outOfScope;
  if (const LinkedFunction *told = findLinked(function))
    return told->callee;
  if (!hasBody(function))
    return function && isMathLibraryFunction(function) ? empty : undefined;
  if (!summaries.contains(function) && !isSummarizing)
    summarizeAll();
  auto found = summaries.find(function);
  return found == summaries.end() ? undefined : found->second;
}

const CalleeSummary &ProgramFacts::summarize(Operation *op) {
  static const CalleeSummary empty;
  return isPlainCall(op) ? summarizeFunction(resolve(op)) : empty;
}

const LinkedFunction *ProgramFacts::findLinked(Operation *function) {
  if (linkedFunctions.empty() || !hasDefinition(function) || hasBody(function))
    return nullptr;
  return linkedFunctions.lookup(getSymbolPath(function));
}

bool ProgramFacts::frees(OpOperand &use) {
  llvm::SmallSetVector<OpOperand *, 4> uses;
  uses.insert(&use);
  for (size_t next = 0; next < uses.size();) {
    OpOperand *each = uses[next++];
    if (isa<memref::DeallocOp>(each->getOwner()))
      return true;
    auto callee =
        dyn_cast_if_present<FunctionOpInterface>(resolve(each->getOwner()));
    if (!callee || each->getOperandNumber() >= callee.getArguments().size())
      continue;
    // Where it may be another buffer, a flag usually tells which.
    for (OpOperand *inner :
         traceUses(callee.getArgument(each->getOperandNumber())).uses)
      if (findOrigins(inner->get()).size() == 1)
        uses.insert(inner);
  }
  return false;
}

//===----------------------------------------------------------------------===//
// What callers pass
//===----------------------------------------------------------------------===//

bool ProgramFacts::isLinkedTo(Operation *function) const {
  return linked && linked->path == getSymbolPath(function);
}

/// What the calls in `code` pass to each function among it.
static std::vector<PassedArguments> followCalls(ArrayRef<Operation *> code,
                                                ProgramFacts &program) {
  std::vector<CallerNode> nodes(code.size());
  std::vector<std::vector<CallRecord>> records(code.size());
  // Modules without a name may each have a function of the same path.
  std::map<std::string, SmallVector<size_t, 1>> byPath;
  for (auto [index, op] : llvm::enumerate(code)) {
    records[index] = recordCalls(op, program);
    if (!hasBody(op))
      continue;
    nodes[index] = {cast<FunctionOpInterface>(op).getNumArguments(),
                    SymbolTable::getSymbolVisibility(op) ==
                        SymbolTable::Visibility::Private};
    byPath[getSymbolPath(op)].push_back(index);
  }
  for (auto [op, node, calls] : llvm::zip_equal(code, nodes, records))
    for (const CallRecord &call : calls)
      for (size_t callee : byPath[call.callee])
        if (op->getParentOp()->isAncestor(code[callee]))
          node.calls.emplace_back(&call, callee);
  return propagateArguments(nodes);
}

void ProgramFacts::markArguments() {
  if (std::exchange(isMarked, true) || !seesSymbols())
    return;
  auto mark = [&](Operation *op, const PassedArguments &passed) {
    auto function = cast<FunctionOpInterface>(op);
    // Marks that are there belong to a `ProgramFacts` that outlives this one.
    if (passed.size() != function.getNumArguments() ||
        hasArgumentMarks(function))
      return;
    for (auto [number, facts] : llvm::enumerate(passed))
      markArgument(function, number, number, facts);
    marked.insert(op);
  };
  SmallVector<Operation *> code = findOutermostCode(sight);
  if (linked && !linked->path.empty()) {
    for (Operation *function : llvm::make_filter_range(code, hasBody))
      if (isLinkedTo(function) && !linked->arguments.empty())
        mark(function, linked->arguments);
    return;
  }
  if (llvm::none_of(code,
                    [](Operation *op) { return holdsOp(op, isPlainCall); }))
    return;
  for (auto [op, passed] : llvm::zip_equal(code, followCalls(code, *this)))
    if (!passed.empty())
      mark(op, passed);
}

//===----------------------------------------------------------------------===//
// Kernels and their launches
//===----------------------------------------------------------------------===//

bool ProgramFacts::needsKernel(Operation *function) {
  if (isa_and_present<gpu::GPUFuncOp>(function))
    return true;
  if (!hasBody(function))
    return findLinked(function) && findLinked(function)->callee.needsKernel;
  auto visit = [&](Operation *op) {
    if (isParallelLoop(op) || isa<gpu::LaunchOp>(op))
      return WalkResult::skip();
    return getGpuOp(op).readsId() || summarize(op).needsKernel
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return function->walk<WalkOrder::PreOrder>(visit).wasInterrupted();
}

bool ProgramFacts::isKernel(Operation *op) {
  if (!hasBody(op))
    return false;
  auto function = dyn_cast<gpu::GPUFuncOp>(op);
  if ((function && function.isKernel()) ||
      op->hasAttr(gpu::GPUDialect::getKernelFuncAttrName()))
    return true;
  if (!needsKernel(op))
    return false;
  if (op->hasAttr(exportedShapeAttrName))
    return true;
  if (isLinkedTo(op) && linked->isCalled)
    return false;
  // The lowering to NVVM gives each device function a wrapper, and calls none.
  if (SymbolTable::getSymbolName(op).getValue().starts_with("_mlir_ciface_") &&
      isa<gpu::GPUModuleOp>(op->getParentOp()))
    return false;
  survey();
  return !called.contains(op);
}

SmallVector<Operation *, 1> ProgramFacts::getSites(Operation *kernel) {
  if (linkedPlaces.empty() || !isLinkedTo(kernel)) {
    survey();
    return sites.lookup(kernel);
  }
  if (linkedSites.empty())
    for (auto [launch, place] :
         llvm::zip_equal(linked->launches, linkedPlaces)) {
      linkedSites.push_back(
          unpackLaunch(*launch.slice, launch.host, sight->getContext()));
      if (gpu::LaunchFuncOp site = linkedSites.back().launch)
        site->setLoc(place);
    }
  return llvm::map_to_vector<1>(linkedSites, [](SlicedLaunch &site) {
    return site.launch.getOperation();
  });
}

SlicedLaunch ProgramFacts::sliceSite(Operation *site, const ValueNames &names) {
  for (const SlicedLaunch &sliced : linkedSites)
    if (sliced.launch == site)
      return SlicedLaunch(sliced.function.get()->clone());
  markArguments();
  return sliceLaunch(site, names);
}

bool ProgramFacts::registersElsewhere(Operation *function) {
  survey();
  return (linked && linked->hasRegistrations) ||
         llvm::any_of(registrations,
                      [&](Operation *op) { return !function->isAncestor(op); });
}
