//===- Tiling.cpp - Tiles loops, as edits to their text -------------------===//

#include "core/edits/Tiling.h"
#include "core/facts/Effects.h"
#include "core/schedule/Coalescing.h"
#include "core/schedule/GreedyMapper.h"
#include "core/source/Lexer.h"
#include "core/source/OpSyntax.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

bool loopmap::isFlatLoop(Operation *op) {
  if (getOutermostLoop(op) != op || isDeviceCode(op) ||
      holdsOp(op, [&](Operation *inner) {
        return inner != op &&
               (isParallelLoop(inner) || isa<gpu::LaunchOp>(inner));
      }))
    return false;
  Attribute written = op->getAttr(mappingAttrName);
  std::optional<Mapping> mapping = readMapping(op, written);
  auto isPlainBlock = [](const MappingEntry &entry) {
    return entry.form == MappingEntry::Form::Valid &&
           entry.processor.isBlock() && !entry.map && !entry.bound;
  };
  return !written || (mapping && !mapping->mask &&
                      llvm::all_of(mapping->entries, isPlainBlock));
}

static bool isWrittenGeneric(const ParsedUnit &unit, Operation *op) {
  return unit.getNameRange(op).in(unit.getText()).starts_with('"');
}

/// The dimensions that get a place in the loop over threads.
static SmallVector<unsigned> getTiledDims(ArrayRef<int64_t> sizes,
                                          size_t rank) {
  SmallVector<unsigned> dims;
  for (auto [dim, size] : llvm::enumerate(sizes.take_front(rank)))
    if (size > 1)
      dims.push_back(dim);
  return dims;
}

std::optional<std::string>
loopmap::findTilingObstacle(const ParsedUnit &unit, Operation *loop,
                            ArrayRef<int64_t> sizes) {
  SmallVector<LoopDim, 3> dims = getLoopDims(loop);
  if (isWrittenGeneric(unit, loop))
    return "it is written in the generic form";
  if (loop->getNumResults() != 0)
    return "it has results";
  if (auto forall = dyn_cast<scf::ForallOp>(loop);
      forall && unit.getAsmState().getOpDef(forall.getTerminator()) &&
      llvm::any_of(llvm::zip(dims, sizes), [](auto each) {
        return !(std::get<0>(each).getTrips() % std::get<1>(each)).is(0);
      }))
    return "its last tile needs a guard; remove the empty "
           "scf.forall.in_parallel";
  if (holdsOp(loop, [](Operation *op) {
        return getGpuOp(op).isCollective() ||
               llvm::any_of(op->getOperandTypes(), isWorkgroupMemory);
      }))
    return "each iteration relies on having a block to itself";
  if (getTiledDims(sizes, dims.size()).empty())
    return "the tile has one iteration";
  for (auto [dim, size] : llvm::zip(dims, sizes))
    if (int64_t step = dim.step.getConstant().value_or(1);
        step < 1 || step > INT64_MAX / size)
      return "a step is out of range";
  return std::nullopt;
}

/// A bound of an scf loop, as a number if it is written as one.
static std::string spellBound(const ParsedUnit &unit, OpFoldResult bound) {
  if (auto value = dyn_cast<Value>(bound))
    return unit.getName(value);
  return std::to_string(*getConstantIntValue(bound));
}

/// How many iterations of a tile come before `upper`.
static std::string spellClampedCount(const ParsedUnit &unit, StringRef tile,
                                     OpFoldResult upper, OpFoldResult step,
                                     int64_t size) {
  SmallVector<std::string> symbols;
  auto spell = [&](OpFoldResult bound) {
    if (std::optional<int64_t> constant = getConstantIntValue(bound))
      return std::to_string(*constant);
    symbols.push_back(spellBound(unit, bound));
    return "s" + std::to_string(symbols.size() - 1);
  };
  std::string left = spell(upper) + " - d0";
  if (!isOneInteger(step))
    left = "(" + left + ") ceildiv " + spell(step);
  auto bracket = [&](auto &&list) {
    return symbols.empty() ? "" : "[" + llvm::join(list, ", ") + "]";
  };
  auto positions =
      llvm::map_to_vector(llvm::seq(symbols.size()), [](size_t position) {
        return "s" + std::to_string(position);
      });
  return formatv("affine.min affine_map<(d0){0} -> ({1}, {2})>({3}){4}",
                 bracket(positions), size, left, tile, bracket(symbols));
}

/// The tiled dimensions that take thread x, y and z.
static SmallVector<unsigned>
orderThreads(Operation *loop, ArrayRef<int64_t> sizes, MappingPolicy policy) {
  SmallVector<unsigned> order = getTiledDims(sizes, sizes.size());
  order.truncate(std::min<size_t>(order.size(), 3));
  if (policy == MappingPolicy::InnermostFirst)
    std::reverse(order.begin(), order.end());
  if (policy != MappingPolicy::Coalesced)
    return order;
  const Target &target = getDefaultTarget();
  SmallVector<unsigned> best;
  int64_t least = INT64_MAX;
  do {
    int64_t sectors = countSectorsOfTile(loop, sizes, order, target);
    if (sectors < least) {
      least = sectors;
      best = order;
    }
  } while (std::next_permutation(order.begin(), order.end()));
  return best;
}

namespace {
/// The induction variables and bounds of one loop, as text.
struct Header {
  SmallVector<std::string> ivs, lowers, uppers, steps;

  void add(std::string iv, std::string lower, std::string upper,
           std::string step) {
    ivs.push_back(std::move(iv));
    lowers.push_back(std::move(lower));
    uppers.push_back(std::move(upper));
    steps.push_back(std::move(step));
  }
  /// For an scf.forall that counts from 0.
  void add(std::string iv, std::string count) {
    ivs.push_back(std::move(iv));
    uppers.push_back(std::move(count));
  }
  std::string str() const {
    if (lowers.empty())
      return formatv("({0}) in ({1})", llvm::join(ivs, ", "),
                     llvm::join(uppers, ", "));
    return formatv("({0}) = ({1}) to ({2}) step ({3})", llvm::join(ivs, ", "),
                   llvm::join(lowers, ", "), llvm::join(uppers, ", "),
                   llvm::join(steps, ", "));
  }
};

class Tiler {
public:
  Tiler(const ParsedUnit &unit, Operation *loop, NameMaker &names)
      : unit(unit), loop(loop), names(names), dims(getLoopDims(loop)) {}

  std::vector<TextEdit> run(ArrayRef<int64_t> sizes, MappingPolicy policy);

private:
  std::string getConstant(int64_t number);
  void addScfDim(unsigned dim, int64_t size);
  void addForallDim(unsigned dim, int64_t size);
  void addAffineDim(unsigned dim, int64_t size);
  void wrapBody(StringRef mapping, std::vector<TextEdit> &edits) const;

  const ParsedUnit &unit;
  Operation *loop;
  NameMaker &names;
  SmallVector<LoopDim, 3> dims;
  Header outer, inner;
  /// New lines before the loop, between the two loops, and in the inner one.
  SmallVector<std::string> before, between, inside;
  /// The condition under which the body runs. Empty if it always does.
  std::string guard;
  DenseMap<int64_t, std::string> constants;
};
} // namespace

std::string Tiler::getConstant(int64_t number) {
  std::string &name = constants[number];
  if (name.empty())
    name = names.findIndexConstant(loop, number);
  if (name.empty()) {
    name = names.make(loop, {}, "c" + std::to_string(number));
    before.push_back(formatv("{0} = arith.constant {1} : index", name, number));
  }
  return name;
}

void Tiler::addScfDim(unsigned dim, int64_t size) {
  auto bounds = cast<LoopLikeOpInterface>(loop);
  OpFoldResult upper = (*bounds.getLoopUpperBounds())[dim];
  OpFoldResult step = (*bounds.getLoopSteps())[dim];
  std::string lowerText = spellBound(unit, (*bounds.getLoopLowerBounds())[dim]);
  Value iv = dims[dim].iv;
  if (size == 1)
    return outer.add(unit.getName(iv), lowerText, spellBound(unit, upper),
                     spellBound(unit, step));

  std::string tile = names.make(loop, iv, "tile"), tileStep;
  if (std::optional<int64_t> constant = getConstantIntValue(step)) {
    tileStep = getConstant(*constant * size);
  } else {
    tileStep = names.make(loop, iv, "step");
    std::string factor = getConstant(size);
    before.push_back(formatv("{0} = arith.muli {1}, {2} : index", tileStep,
                             spellBound(unit, step), factor));
  }
  outer.add(tile, lowerText, spellBound(unit, upper), tileStep);

  std::string count;
  if ((dims[dim].getTrips() % size).is(0)) {
    count = getConstant(size);
  } else {
    count = names.make(loop, iv, "count");
    between.push_back(count + " = " +
                      spellClampedCount(unit, tile, upper, step, size));
  }
  std::string offset = names.make(loop, iv, "in");
  std::string zero = getConstant(0);
  inner.add(offset, zero, count, getConstant(1));
  if (!isOneInteger(step)) {
    std::string factor = isa<Value>(step)
                             ? spellBound(unit, step)
                             : getConstant(*getConstantIntValue(step));
    std::string scaled = names.make(loop, iv, "offset");
    inside.push_back(
        formatv("{0} = arith.muli {1}, {2} : index", scaled, offset, factor));
    offset = scaled;
  }
  inside.push_back(formatv("{0} = arith.addi {1}, {2} : index",
                           unit.getName(iv), tile, offset));
}

/// Upstream maps only foralls that count from 0 to a constant, so the last tile
/// is guarded, and not cut short.
void Tiler::addForallDim(unsigned dim, int64_t size) {
  auto forall = cast<scf::ForallOp>(loop);
  OpFoldResult lower = forall.getMixedLowerBound()[dim],
               upper = forall.getMixedUpperBound()[dim],
               step = forall.getMixedStep()[dim];
  Value iv = dims[dim].iv;
  std::string name = unit.getName(iv);
  if (size == 1 && isZeroInteger(lower) && isOneInteger(step))
    return outer.add(name, spellBound(unit, upper));

  auto spell = [&](OpFoldResult bound) {
    return isa<Value>(bound) ? spellBound(unit, bound)
                             : getConstant(*getConstantIntValue(bound));
  };
  auto emit = [](SmallVectorImpl<std::string> &lines, std::string result,
                 StringRef op, const std::string &a, const std::string &b,
                 StringRef type = "index") {
    lines.push_back(
        formatv("{0} = arith.{1} {2}, {3} : {4}", result, op, a, b, type));
    return result;
  };
  auto make = [&](StringRef suffix) { return names.make(loop, iv, suffix); };

  std::string tileStep =
      getConstantIntValue(step)
          ? getConstant(*getConstantIntValue(step) * size)
          : emit(before, make("step"), "muli", spell(step), getConstant(size));
  std::string tiles, tile = make("tile");
  if (std::optional<int64_t> trips = dims[dim].getTrips().getConstant())
    tiles = std::to_string(
        llvm::divideCeilSigned(std::max<int64_t>(*trips, 0), size));
  else
    tiles = emit(before, make("tiles"), "ceildivsi",
                 isZeroInteger(lower) ? spell(upper)
                                      : emit(before, make("extent"), "subi",
                                             spell(upper), spell(lower)),
                 tileStep);
  outer.add(tile, tiles);

  auto makeStart = [&] { return size == 1 ? name : make("start"); };
  std::string start =
      emit(between, isZeroInteger(lower) ? makeStart() : make("skip"), "muli",
           tile, tileStep);
  if (!isZeroInteger(lower))
    start = emit(between, makeStart(), "addi", start, spell(lower));
  if (size == 1)
    return;
  std::string offset = make("in");
  inner.add(offset, std::to_string(size));
  if (!isOneInteger(step))
    offset = emit(inside, make("offset"), "muli", offset, spell(step));
  emit(inside, name, "addi", start, offset);
  if ((dims[dim].getTrips() % size).is(0))
    return;
  std::string fits =
      emit(inside, make("fits"), "cmpi slt,", name, spell(upper));
  guard = guard.empty() ? fits
                        : emit(inside, make("runs"), "andi", guard, fits, "i1");
}

/// Affine accesses need the variable itself, so it starts at the tile.
void Tiler::addAffineDim(unsigned dim, int64_t size) {
  auto getText = [&](BoundKind kind) {
    return getBoundRange(unit, loop, dim, kind).in(unit.getText());
  };
  StringRef lower = getText(BoundKind::Lower),
            upper = getText(BoundKind::Upper);
  int64_t step = *dims[dim].step.getConstant();
  std::string iv = unit.getName(dims[dim].iv);
  std::string tile = size == 1 ? iv : names.make(loop, dims[dim].iv, "tile");
  outer.add(tile, lower.str(), upper.str(), std::to_string(step * size));
  if (size == 1)
    return;
  std::string end = formatv("{0} + {1}", tile, step * size);
  if (upper.consume_front("min"))
    upper = upper.trim().drop_front().drop_back();
  if (!(dims[dim].getTrips() % size).is(0))
    end = formatv("min({0}, {1})", end, upper);
  inner.add(iv, tile, end, std::to_string(step));
}

void Tiler::wrapBody(StringRef mapping, std::vector<TextEdit> &edits) const {
  StringRef text = unit.getText();
  TextRange name = unit.getNameRange(loop);
  Lexer lexer(text, name.end);
  size_t headerEnd = name.end;
  Token open = lexer.next();
  for (; !open.is('{'); open = lexer.next())
    headerEnd = open.range.end;
  Token first = lexer.next(), close = first;
  for (int depth = 1; (depth += close.is('{') - close.is('}')) != 0;)
    close = lexer.next();
  edits.push_back({{name.end, headerEnd}, " " + outer.str()});

  LineStyle style = LineStyle::at(text, name.begin);
  StringRef level = LineStyle::at(text, first.range.begin).indent;
  if (!level.consume_front(style.indent) || level.empty())
    level = "  ";
  std::string newLine = (style.ending + style.indent + level).str(), opening;
  for (const std::string &line : between)
    opening += newLine + line;
  opening += formatv("{0}{1} {2} {{", newLine, name.in(text), inner.str());
  for (const std::string &line : inside)
    opening += (newLine + level + line).str();
  std::string deeper = level.str(), closing;
  if (!guard.empty()) {
    opening += formatv("{0}{1}scf.if {2} {{", newLine, level, guard);
    deeper += level;
    closing = close.startsLine
                  ? (deeper + "}" + style.ending + style.indent).str()
                  : "} ";
  }
  // A comment after the brace stays on its line.
  size_t start = first.startsLine ? text.find_first_of("\r\n", open.range.end)
                                  : open.range.end;
  edits.push_back({{start, start}, opening});

  for (size_t at = start + 1; at <= close.range.begin; ++at)
    if (StringRef("\r\n").contains(text[at - 1]) &&
        !StringRef("\r\n").contains(text[at])) {
      size_t end = text.find_first_not_of(" \t", at);
      if (end != close.range.begin)
        edits.push_back({{end, end}, deeper});
    }
  edits.push_back(
      {{close.range.begin, close.range.begin},
       closing + formatv("{0}} {{{1} = {2}}{3}{4}",
                         close.startsLine ? level : "", mappingAttrName,
                         mapping, style.ending, style.indent)
                     .str()});
}

std::vector<TextEdit> Tiler::run(ArrayRef<int64_t> given,
                                 MappingPolicy policy) {
  SmallVector<int64_t> sizes(given);
  sizes.resize(dims.size(), 1);
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    if (isa<affine::AffineParallelOp>(loop))
      addAffineDim(dim, size);
    else if (isa<scf::ForallOp>(loop))
      addForallDim(dim, size);
    else
      addScfDim(dim, size);
  }

  SmallVector<unsigned> tiled = getTiledDims(sizes, dims.size());
  SmallVector<MappingEntry> entries(tiled.size());
  for (auto [axis, dim] : llvm::enumerate(orderThreads(loop, sizes, policy)))
    entries[llvm::find(tiled, dim) - tiled.begin()].processor = {
        Level::Thread, unsigned(axis)};

  std::vector<TextEdit> edits;
  if (!before.empty())
    edits.push_back(insertBefore(unit, loop, before));
  wrapBody(formatv("{0}", getMappingAttr(loop, entries)).str(), edits);
  if (!loop->getAttr(mappingAttrName))
    llvm::append_range(
        edits, setMapping(unit, loop, mapToLevel(loop, Level::Block, policy)));
  return edits;
}

std::vector<TextEdit> loopmap::tileAndMap(const ParsedUnit &unit,
                                          Operation *loop,
                                          ArrayRef<int64_t> sizes,
                                          MappingPolicy policy,
                                          NameMaker &names) {
  return Tiler(unit, loop, names).run(sizes, policy);
}

std::optional<Fix> loopmap::suggestTiling(const ParsedUnit &unit,
                                          Operation *loop) {
  if (!isFlatLoop(loop))
    return std::nullopt;
  constexpr int64_t blockThreads = 256;
  const Target &target = getDefaultTarget();
  SmallVector<LoopDim, 3> dims = getLoopDims(loop);
  // The dimensions from the one along which a warp touches least.
  SmallVector<std::pair<double, int>> ranked;
  SmallVector<int64_t> trips, sizes(dims.size(), 1);
  for (auto [dim, range] : llvm::enumerate(dims)) {
    trips.push_back(range.getTrips().getConstant().value_or(INT64_MAX));
    if (trips.back() < 2)
      continue;
    int64_t lanes = sizes[dim] = std::min(target.warpSize, trips.back());
    int64_t sectors = countSectorsOfTile(loop, sizes, unsigned(dim), target);
    ranked.emplace_back(double(sectors) / double(lanes), -int(dim));
    sizes[dim] = 1;
  }
  llvm::sort(ranked);
  ranked.truncate(std::min<size_t>(ranked.size(), 3));
  // A warp's worth for the best, and then as much as is left for each.
  int64_t room = blockThreads;
  auto grow = [&](unsigned dim, int64_t most) {
    room *= sizes[dim];
    sizes[dim] = std::min({most, room, trips[dim]});
    room /= sizes[dim];
  };
  for (int64_t most : {target.warpSize, blockThreads})
    for (auto [cost, negatedDim] : ranked)
      grow(-negatedDim, most);
  if (findTilingObstacle(unit, loop, sizes))
    return std::nullopt;
  NameMaker names(unit);
  return Fix{formatv("Tile and map ({0:$[×]})",
                     llvm::make_range(sizes.begin(), sizes.end())),
             false,
             tileAndMap(unit, loop, sizes, MappingPolicy::Coalesced, names)};
}

std::vector<TextEdit> loopmap::clampTile(const ParsedUnit &unit,
                                         Operation *outer, unsigned outerDim,
                                         Operation *inner, unsigned innerDim) {
  auto isScfLoop = llvm::IsaPred<scf::ParallelOp, scf::ForallOp, scf::ForOp>;
  if (!isScfLoop(outer) || !isScfLoop(inner) ||
      (isa<scf::ForallOp>(inner) && isWrittenGeneric(unit, inner)))
    return {};
  Value tile = getLoopDims(outer)[outerDim].iv;
  LoopDim within = getLoopDims(inner)[innerDim];
  std::optional<int64_t> size = within.upper.getConstant();
  if (!size || !tile.getType().isIndex() || !within.iv.getType().isIndex() ||
      !within.lower.getConstant())
    return {};
  std::string count = NameMaker(unit).make(inner, within.iv, "count");
  OpFoldResult upper =
      (*cast<LoopLikeOpInterface>(outer).getLoopUpperBounds())[outerDim];
  std::string line = count + " = " +
                     spellClampedCount(unit, unit.getName(tile), upper,
                                       Builder(outer).getIndexAttr(1), *size);
  return {insertBefore(unit, inner, line),
          {getBoundRange(unit, inner, innerDim, BoundKind::Upper), count}};
}
