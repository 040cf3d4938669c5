//===- NearestNest.cpp - The nest that a command at the cursor means ------===//

#include "core/features/ide/NearestNest.h"
#include "core/analysis/facts/Kernel.h"
#include "core/compile/schedule/AutoSchedule.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/check/Linker.h"
#include "core/features/ide/Scheduling.h"

#include "llvm/ADT/SetVector.h"

using namespace loopmap;

/// For the ops of an item that starts at `offset`.
static void addPlainLoops(const SyntaxTree &tree,
                          const Statement::Region &region, size_t offset,
                          SmallVectorImpl<size_t> &starts) {
  for (const Statement *op : region.body) {
    StringRef name = tree.getName(*op);
    if (name == "scf.for" || name == "affine.for" ||
        name.starts_with("tosa.") ||
        (name.starts_with("linalg.") && name != "linalg.yield" &&
         name != "linalg.index"))
      starts.push_back(offset + tree.tokens[op->name].range.begin);
    else if (!llvm::is_contained({"scf.parallel", "scf.forall",
                                  "affine.parallel", "gpu.launch"},
                                 name))
      for (const Statement::Region &inner : op->regions)
        addPlainLoops(tree, inner, offset, starts);
  }
}

SmallVector<size_t> loopmap::findPlainLoops(const Document &document,
                                            const Item &item) {
  SmallVector<size_t> starts;
  if (item.kind != Item::Symbol || item.seemsDeviceFunction())
    return starts;
  SyntaxTree tree(item.range.in(document.getText()),
                  SyntaxTree::Values::Unbound);
  addPlainLoops(tree, tree.top, item.range.begin, starts);
  return starts;
}

DenseSet<uint32_t> loopmap::findCalledFromKernels(const Document &document) {
  const UnitTable &table = document.getUnitTable();
  SetVector<uint32_t> named;
  auto addNames = [&](uint32_t item, bool takesAll) {
    table.resolveReferences(item, [&](const Name &name, uint32_t definition) {
      if (definition != UnitTable::none && (takesAll || name.isInKernel))
        named.insert(definition);
    });
  };
  for (auto [index, item] : llvm::enumerate(document.getItems()))
    if (!item.kernels.empty())
      addNames(index, item.seemsDeviceFunction());
  for (size_t next = 0; next < named.size();)
    addNames(named[next++], /*takesAll=*/true);
  return {named.begin(), named.end()};
}

/// The unit at `offset` if it has loops, or else the next or the last that has.
static const Unit *findUnitWithLoops(const Document &document, size_t offset,
                                     bool takesPlainLoops) {
  ArrayRef<Item> items = document.getItems();
  uint32_t first =
      llvm::partition_point(
          items, [&](const Item &item) { return item.range.end < offset; }) -
      items.begin();
  auto hasLoops = [&](uint32_t index) {
    return !items[index].kernels.empty() ||
           (takesPlainLoops && !findPlainLoops(document, items[index]).empty());
  };
  for (uint32_t index = first; index < items.size(); ++index)
    if (hasLoops(index))
      return document.getUnitTable().getOwner(index);
  for (uint32_t index = first; index-- > 0;)
    if (hasLoops(index))
      return document.getUnitTable().getOwner(index);
  return nullptr;
}

/// The outermost host loops and linalg ops that neither are nor hold one of
/// the `nests`, nor any kernel.
static SmallVector<Operation *>
findRootsToSchedule(const ParsedUnit &unit, ArrayRef<Operation *> nests) {
  DenseSet<Operation *> taken(nests.begin(), nests.end());
  auto isKernel = [&](Operation *op) {
    return taken.contains(op) || isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op);
  };
  ProgramFacts program = getProgramFacts(unit);
  SmallVector<Operation *> roots;
  for (Operation *top : unit.getOps()) {
    if (isDeviceCode(top) || program.needsKernel(top))
      continue;
    top->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isKernel(op))
        return WalkResult::skip();
      if (!startsSchedule(op) || holdsOp(op, isKernel))
        return WalkResult::advance();
      roots.push_back(op);
      return WalkResult::skip();
    });
  }
  return roots;
}

static SmallVector<Operation *> findWrittenKernels(const ParsedUnit &unit,
                                                   const FoundNests &nests) {
  SmallVector<Operation *> kernels;
  for (gpu::LaunchOp launch : findLaunches(unit.getOps()))
    if (llvm::none_of(nests.mapped, [&](const LoopNest &nest) {
          return nest.launch == launch;
        }))
      kernels.push_back(launch);
  if (!kernels.empty() || !nests.mapped.empty() || !nests.unmapped.empty())
    return kernels;
  ProgramFacts program = getProgramFacts(unit);
  llvm::copy_if(unit.getOps(), std::back_inserter(kernels),
                [&](Operation *op) { return program.isKernel(op); });
  return kernels;
}

std::optional<NearestNest> loopmap::findNearestNest(Analysis &analysis,
                                                    size_t offset,
                                                    const IdeOptions &options,
                                                    Sought sought) {
  const Document &document = analysis.getDocument();
  // The indentation before an op counts as the op.
  offset = std::min(document.getText().find_first_not_of(" \t", offset),
                    document.getText().size());
  bool takesPlainLoops = options.schedules() || sought == Sought::AnyLoops;
  const Unit *unit = findUnitWithLoops(document, offset, takesPlainLoops);
  if (!unit)
    return std::nullopt;
  NearestNest nearest{analysis.getView(analysis.link(
      *unit, options.plan,
      takesPlainLoops ? Linker::Bodies::All : Linker::Bodies::OnDevice))};
  const ParsedUnit &parsed = *nearest.view.parsed;
  if (!parsed.isValid())
    return nearest;

  FoundNests nests = findNests(parsed.getOps(), options.plan);
  SmallVector<Operation *> roots, scheduled;
  if (!options.schedules())
    roots = nests.unmapped;
  for (const LoopNest &nest : nests.mapped)
    roots.push_back(nest.getRoot().op);
  if (takesPlainLoops && !isCalledFromKernel(document, *unit))
    scheduled = findRootsToSchedule(parsed, roots);
  llvm::append_range(roots, scheduled);
  if (sought == Sought::Kernels)
    llvm::append_range(roots, findWrittenKernels(parsed, nests));
  llvm::sort(roots, [&](Operation *a, Operation *b) {
    return parsed.getNameRange(a) < parsed.getNameRange(b);
  });
  for (Operation *root : roots) {
    nearest.root = root;
    nearest.range = nearest.view.layout.toDocument(parsed.getRange(root));
    nearest.offset =
        nearest.range.touches(offset) ? offset : nearest.range.begin;
    if (offset <= nearest.range.end)
      break;
  }
  nearest.needsSchedule = llvm::is_contained(scheduled, nearest.root);
  return nearest.root ? std::optional(nearest) : std::nullopt;
}
