//===- Census.cpp - How much of a function is on the GPU ------------------===//

#include "core/features/check/Census.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/analysis/plan/Description.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

std::string loopmap::stripLocations(StringRef text) {
  if (!text.contains("loc("))
    return text.str();
  std::vector<TextEdit> edits;
  SyntaxTree tree(text, SyntaxTree::Values::Unbound);
  for (size_t token = 0; tree.tokens[token].kind != Token::End; ++token) {
    if (tree.spell(token) != "loc" || !tree.tokens[token + 1].is('('))
      continue;
    size_t begin = tree.getTrivia(token).begin;
    token = tree.skipGroup(token + 1) - 1;
    edits.push_back({{begin, tree.tokens[token].range.end}, ""});
  }
  return applyEdits(text, edits);
}

static bool isMappedToGpu(Operation *loop) {
  std::optional<Mapping> mapping =
      readMapping(loop, loop->getAttr(mappingAttrName));
  return mapping &&
         llvm::any_of(mapping->entries, [](const MappingEntry &entry) {
           return !entry.processor.isSequential();
         });
}

/// A function is printed differently alone and in its module, so this goes by
/// its IR. The hash holds in any context.
static uint64_t hashFunction(Operation *function) {
  DenseMap<const void *, uint64_t> known;
  auto hashPrinted = [&](auto printable) {
    auto [entry, isNew] = known.try_emplace(printable.getAsOpaquePointer());
    if (isNew)
      entry->second = llvm::hash_value(llvm::formatv("{0}", printable).str());
    return entry->second;
  };
  DenseMap<const void *, size_t> numbers;
  auto number = [&](const void *thing) {
    return numbers.try_emplace(thing, numbers.size()).first->second;
  };
  llvm::hash_code hash(0);
  auto add = [&](auto... parts) { hash = llvm::hash_combine(hash, parts...); };
  auto addValues = [&](ValueRange values) {
    for (Value value : values)
      add(number(value.getAsOpaquePointer()), hashPrinted(value.getType()));
  };
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    add(op->getName().getStringRef(), number(op->getBlock()));
    for (NamedAttribute attribute : op->getAttrs())
      add(attribute.getName().getValue(), hashPrinted(attribute.getValue()));
    addValues(op->getOperands());
    addValues(op->getResults());
    for (Block *successor : op->getSuccessors())
      add(number(successor));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        addValues(block.getArguments());
  });
  return hash;
}

namespace {
enum class Site { Host, MappedLoop, Device };
} // namespace

static void countOps(const ParsedUnit &unit, Operation *op, Site site,
                     FunctionCensus &census) {
  if (isParallelLoop(op) && isMappedToGpu(op)) {
    if (census.mappedLoops++ == 0)
      census.firstMapped = unit.getNameRange(op);
    census.mappedParallels += isa<scf::ParallelOp>(op) && site != Site::Device;
    site = std::max(site, Site::MappedLoop);
  } else if (isParallelLoop(op) && site != Site::Device &&
             !op->getAttr(mappingAttrName)) {
    if (census.unmappedLoops++ == 0)
      census.firstUnmapped = unit.getNameRange(op);
  } else if (isa<gpu::LaunchOp, gpu::LaunchFuncOp, gpu::GPUFuncOp>(op) ||
             getGpuOp(op).readsId()) {
    ++census.gpuOps;
    site = Site::Device;
  } else if (site == Site::Host) {
    census.hostWrites += hasEffect<MemoryEffects::Write>(op);
  }
  if (isa<SymbolUserOpInterface, CallOpInterface, gpu::LaunchFuncOp>(op))
    op->getAttrDictionary().walk([&](FlatSymbolRefAttr symbol) {
      census.named.push_back(symbol.getValue().str());
    });
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      countOps(unit, &inner, site, census);
}

std::vector<FunctionCensus> loopmap::takeCensus(const ParsedUnit &unit) {
  std::vector<FunctionCensus> functions;
  for (Operation *op : unit.getOps()) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (!function || function.isExternal() ||
        op->getName().getDialectNamespace() == "transform")
      continue;
    FunctionCensus &census = functions.emplace_back();
    census.key = census.name = function.getName();
    if (isa<gpu::GPUModuleOp>(op->getParentOp()))
      census.key += " in " + getFunctionName(op->getParentOp());
    census.range = unit.getRange(op);
    census.firstMapped = census.firstUnmapped = unit.getNameRange(op);
    census.hash = hashFunction(op);
    countOps(unit, op, Site::Host, census);
  }
  return functions;
}

std::optional<Finding> loopmap::findLostMapping(const FunctionCensus &before,
                                                const FunctionCensus &after) {
  bool isUnmapped = after.unmappedLoops > before.unmappedLoops;
  bool isOnHost =
      after.hostWrites > before.hostWrites && after.gpuOps <= before.gpuOps;
  if (after.mappedLoops >= before.mappedLoops || !(isUnmapped || isOnHost))
    return std::nullopt;
  return Finding{
      "lost-mapping", Severity::Error, after.firstUnmapped,
      llvm::formatv(
          "the function had {0} and now has {1}, with no launch in their place",
          countOf(before.mappedLoops, "mapped loop"),
          after.mappedLoops ? std::to_string(after.mappedLoops) : "none")};
}
