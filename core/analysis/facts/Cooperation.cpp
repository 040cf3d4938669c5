//===- Cooperation.cpp - Accesses that threads make together --------------===//
//
// A warp stores a matrix once, though all its lanes run the op. Each lane is
// modelled as touching all elements, and lanes that share the work do not race.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Kernel.h"
#include "core/analysis/facts/Locator.h"

using namespace loopmap;

using Maker = Access::Maker;

/// Whether the threads that make `access` together all name the same elements,
/// as they must.
bool Kernel::isAlikeInGroup(const Access &access) {
  VarTable &vars = model.vars;
  int64_t width = model.getWarpSize();
  bool isOfWarp = access.maker == Maker::Warp;
  if (isOfWarp && width == 1)
    return true;
  ArrayRef<Counter> ids =
      ArrayRef(model.getScope(&launch.getBody().front()).counters)
          .drop_front(3);
  Linear linear = model.getLinearThreadId(launch);
  bool hasWholeWarpsInRow =
      isOfWarp &&
      vars.mod(model.get(Value(launch.getBlockSizeX())), width) == 0;
  llvm::SmallDenseSet<Var> differing;
  for (const Counter &id : hasWholeWarpsInRow ? ids.take_front() : ids)
    differing.insert(id.var);
  auto differs = [&](const Linear &form) {
    return llvm::any_of(form.getTerms(), [&](Linear::Term term) {
      return differing.contains(term.var);
    });
  };
  Linear warp = vars.floorDiv(linear, width);
  for (Var var : vars.collectVars(access.resolved.subscripts)) {
    const VarInfo &info = vars[var];
    bool countsWarps =
        isOfWarp && info.kind == VarInfo::Kind::Quotient &&
        (warp.getFactor(var) != 0 ||
         (vars.mod(info.operands[1], width) == 0 &&
          (info.operands[0] == linear ||
           (hasWholeWarpsInRow && info.operands[0] == ids.front().index))));
    if (!countsWarps && llvm::any_of(info.operands, differs))
      differing.insert(var);
  }
  return llvm::none_of(access.resolved.subscripts, differs);
}

/// An op alone does not always say for whom it is written.
void Kernel::settleMakers() {
  auto isOfXe = [](const Access &access) {
    return access.op->getName().getDialectNamespace() == "xegpu";
  };
  bool isForBlock =
      llvm::any_of(accesses, isOfXe) && isWrittenForBlock(getRoot());
  bool hasPartialWarp = false;
  if (!nest) {
    auto [x, y, z] = launch.getBlockSizeOperandValues();
    std::optional<int64_t> threads =
        model.vars
            .multiply(model.vars.multiply(model.get(x), model.get(y)),
                      model.get(z))
            .getConstant();
    hasPartialWarp = threads && *threads % model.getWarpSize() != 0;
  }
  for (Access &access : accesses) {
    // A layout cannot share out a scalar that differs among the threads.
    bool isOwnScalar =
        llvm::all_of(access.elements,
                     [](const Linear &element) { return element == 0; }) &&
        any(uniformity.getOfOperands(access.op));
    if (isForBlock && isOfXe(access) && !isOwnScalar)
      access.maker = Maker::Block;
    // A later pass shares out the other vectors of such code. And a tile that
    // no id moves may yet get its layout of subgroups.
    else if ((isForBlock && !access.elements.empty()) ||
             (isOfXe(access) && access.maker == Maker::Warp && access.writes &&
              !any(uniformity.getOfOperands(access.op) & Variation::Warps)))
      access.isExact = false;
    if (access.maker == Maker::Thread)
      continue;
    if (!nest) {
      bool isAlike = isAlikeInGroup(access);
      if (!isAlike) {
        access.maker = Maker::Thread;
        access.isExact = false;
      }
      // It is undefined what these touch unless a whole warp agrees on it.
      if (isa<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaStoreMatrixOp>(
              access.op) &&
          (!isAlike || hasPartialWarp))
        access.written = access.resolved = {};
      continue;
    }
    // The iterations of a loop over threads may be lanes that share the work.
    for (const Scope *scope = access.scope; scope; scope = scope->parent)
      for (unsigned dim : llvm::seq(scope->counters.size()))
        if (Processor processor = getProcessor(*scope, dim);
            isForeign(*scope) ||
            (processor.isInBlock() &&
             (access.maker == Maker::Block || processor.level > Level::Warp)))
          access.isExact = false;
  }
}

std::optional<Kernel::Cooperation> Kernel::getCooperation(const Access &a,
                                                          const Access &b) {
  Maker least = std::min(a.maker, b.maker), most = std::max(a.maker, b.maker);
  if (nest || (least == Maker::Thread && most != Maker::Warp))
    return std::nullopt;
  Cooperation cooperation;
  if (most == Maker::Warp) {
    cooperation.warp = model.vars.floorDiv(model.getLinearThreadId(launch),
                                           model.getWarpSize());
    // Whether the warp's op orders a lane's own access is up to the target.
    if (least == Maker::Thread)
      cooperation.positions = {0, 1};
    if (least == Maker::Thread || !a.layout || !b.layout)
      return cooperation;
  }
  // Under one layout, the same position belongs to the same thread.
  std::array<SmallVector<int64_t>, 2> shapes;
  std::array<Linear, 2> positions;
  for (auto [access, shape, position] :
       llvm::zip(std::array{&a, &b}, shapes, positions))
    for (const Linear &element : access->elements) {
      shape.push_back(model.vars.getRange(element).hi + 1);
      position = position * shape.back() + element;
    }
  bool isOneLayout = a.op == b.op || (a.layout && a.layout == b.layout &&
                                      shapes[0] == shapes[1]);
  cooperation.positions = isOneLayout ? std::pair(positions[0], positions[1])
                                      : std::pair<Linear, Linear>(0, 1);
  return cooperation;
}
