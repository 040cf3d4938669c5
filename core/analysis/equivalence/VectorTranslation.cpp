//===- VectorTranslation.cpp - Vector ops, lane by lane -------------------===//

#include "core/analysis/equivalence/Translator.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;
using namespace loopmap::equivalence;

using LanePosition = SmallVector<int64_t>;

static ArrayRef<int64_t> getLaneShape(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getShape() : ArrayRef<int64_t>();
}

/// In row-major order.
static std::vector<LanePosition> listPositions(ArrayRef<int64_t> shape) {
  std::vector<LanePosition> positions;
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  for (int64_t lane : llvm::seq(llvm::product_of(shape)))
    positions.push_back(delinearize(lane, strides));
  return positions;
}

static int64_t findLane(Value vector, ArrayRef<int64_t> position) {
  int64_t lane = 0;
  for (auto [size, at] : llvm::zip(getLaneShape(vector.getType()), position))
    lane = lane * size + at;
  return lane;
}

static LanePosition readIntegers(ArrayAttr list) {
  return extractFromIntegerArrayAttr<int64_t>(list);
}

std::optional<Meaning> Translator::getMeaning(vector::CombiningKind kind,
                                              Type type) {
  using enum vector::CombiningKind;
  bool isReal = isa<FloatType>(type);
  switch (kind) {
  case ADD:
    return isReal ? Meaning::AddF : Meaning::Add;
  case MUL:
    return isReal ? Meaning::MultiplyF : Meaning::Multiply;
  case MINUI:
    return Meaning::MinU;
  case MINSI:
    return Meaning::MinS;
  case MINNUMF:
    return Meaning::MinNumF;
  case MAXUI:
    return Meaning::MaxU;
  case MAXSI:
    return Meaning::MaxS;
  case MAXNUMF:
    return Meaning::MaxNumF;
  case AND:
    return Meaning::And;
  case OR:
    return Meaning::Or;
  case XOR:
    return Meaning::Xor;
  case MINIMUMF:
    return Meaning::MinimumF;
  case MAXIMUMF:
    return Meaning::MaximumF;
  }
  return std::nullopt;
}

Register Translator::widen(Register value, Type from, Type to,
                           bool isUnsigned) {
  if (from == to)
    return value;
  return compute({isa<FloatType>(to) ? Meaning::ConvertF
                  : isUnsigned       ? Meaning::CastU
                                     : Meaning::CastS,
                  to, from},
                 value);
}

Register Translator::testPosition(ArrayRef<OpFoldResult> position,
                                  ArrayRef<int64_t> at) {
  Register isThere = constant(builder.getBoolAttr(true));
  for (auto [given, each] : llvm::zip(position, at))
    isThere = compute(
        Meaning::And, builder.getI1Type(), isThere,
        compare(arith::CmpIPredicate::eq, getIndex(given), index(each)));
  return isThere;
}

/// An extraction from `whole` or an insertion into it, as a choice among all
/// positions. One that is out of bounds gives a result that is not defined.
bool Translator::translateDynamicMove(Operation *op, Value whole,
                                      ArrayRef<OpFoldResult> position) {
  std::vector<LanePosition> all =
      listPositions(getLaneShape(whole.getType()).take_front(position.size()));
  Registers lanes = get(whole), given = get(op->getOperand(0));
  size_t count = lanes.size() / all.size();
  bool inserts = isa<vector::InsertOp>(op);
  Register undefined = constant(nullptr),
           isInside = constant(builder.getBoolAttr(false));
  Registers part(count, undefined);
  for (auto [number, at] : llvm::enumerate(all)) {
    Register isThere = testPosition(position, at);
    isInside = compute(Meaning::Or, builder.getI1Type(), isInside, isThere);
    for (size_t lane : llvm::seq(count)) {
      Register &own = lanes[number * count + lane];
      if (inserts)
        own = select(whole.getType(), isThere, given[lane], own);
      else
        part[lane] = select(whole.getType(), isThere, own, part[lane]);
    }
  }
  if (inserts)
    for (Register &lane : lanes)
      lane = select(whole.getType(), isInside, lane, undefined);
  bind(op->getResults(), inserts ? lanes : part);
  return true;
}

/// These only give lanes other names, so they need no instruction.
bool Translator::translateLaneMove(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() == 0)
    return false;
  Value source = op->getOperand(0), result = op->getResult(0);
  Registers from = get(source), lanes;
  ArrayRef<int64_t> shape = getLaneShape(source.getType());
  auto gather = [&](function_ref<LanePosition(LanePosition)> getSource) {
    for (const LanePosition &at : listPositions(getLaneShape(result.getType())))
      lanes.push_back(from[findLane(source, getSource(at))]);
    return true;
  };
  auto scatter = [&](function_ref<LanePosition(LanePosition)> getTarget) {
    lanes = get(op->getOperand(1));
    for (auto [lane, at] : llvm::zip(from, listPositions(shape)))
      lanes[findLane(result, getTarget(at))] = lane;
    return true;
  };
  auto isStatic = [](ArrayRef<int64_t> position) {
    return llvm::all_of(position, [](int64_t at) { return at >= 0; });
  };
  auto prepend = [](ArrayRef<int64_t> first) {
    return [first](LanePosition at) {
      at.insert(at.begin(), first.begin(), first.end());
      return at;
    };
  };
  auto shift = [](LanePosition at, ArrayAttr offsets) {
    for (auto [each, offset] : llvm::zip(at, readIntegers(offsets)))
      each += offset;
    return at;
  };
  bool isKnown =
      TypeSwitch<Operation *, bool>(op)
          .Case<vector::ShapeCastOp, vector::FromElementsOp,
                vector::ToElementsOp>([&](Operation *) {
            lanes = get(op->getOperands());
            return true;
          })
          .Case([&](vector::BroadcastOp) {
            return gather([&](const LanePosition &at) {
              LanePosition own(ArrayRef(at).take_back(shape.size()));
              for (auto [each, size] : llvm::zip(own, shape))
                each = std::min(each, size - 1);
              return own;
            });
          })
          .Case([&](vector::TransposeOp transpose) {
            return gather([&](const LanePosition &at) {
              return applyPermutation(
                  at, invertPermutationVector(transpose.getPermutation()));
            });
          })
          .Case([&](vector::ExtractOp extract) {
            return isStatic(extract.getStaticPosition()) &&
                   gather(prepend(extract.getStaticPosition()));
          })
          .Case([&](vector::InsertOp insert) {
            return isStatic(insert.getStaticPosition()) &&
                   scatter(prepend(insert.getStaticPosition()));
          })
          .Case([&](vector::ExtractStridedSliceOp slice) {
            return gather([&](const LanePosition &at) {
              return shift(at, slice.getOffsets());
            });
          })
          .Case([&](vector::InsertStridedSliceOp slice) {
            return scatter([&](LanePosition at) {
              at.insert(at.begin(), slice.getOffsets().size() - at.size(), 0);
              return shift(at, slice.getOffsets());
            });
          })
          .Case([&](vector::ShuffleOp shuffle) {
            from = get(op->getOperands());
            size_t row =
                getScalars(result.getType()).second / shuffle.getMask().size();
            if (!isStatic(shuffle.getMask()))
              return false;
            for (int64_t chosen : shuffle.getMask())
              llvm::append_range(lanes,
                                 ArrayRef(from).slice(chosen * row, row));
            return true;
          })
          .Default(false);
  if (isKnown)
    bind(op->getResults(), lanes);
  return isKnown;
}

/// MLIR fixes neither the order of its sums nor whether they are fused.
bool Translator::translateContraction(vector::ContractionOp op) {
  SmallVector<int64_t> bounds;
  op.getIterationBounds(bounds);
  constexpr int64_t mostProducts = 1 << 17;
  if (op.getKind() != vector::CombiningKind::ADD ||
      llvm::product_of(bounds) > mostProducts)
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Type type = getScalars(op.getResultType()).first;
  Registers factors[] = {get(Value(op.getLhs())), get(Value(op.getRhs()))},
            sums = get(op.getAcc());
  for (const LanePosition &at : listPositions(bounds)) {
    Registers in;
    for (unsigned side : {0, 1}) {
      Value operand = op->getOperand(side);
      in.push_back(
          widen(factors[side][findLane(operand, maps[side].compose(at))],
                getScalars(operand.getType()).first, type));
    }
    Register &sum = sums[findLane(op.getAcc(), maps[2].compose(at))];
    in.push_back(sum);
    sum = multiplyAdd(type, in, mayReorder | mayContract);
  }
  values[op] = sums;
  return true;
}

/// `padding` stands in for the lanes that are masked or past the end.
bool Translator::translateVectorAccess(Operation *op, Value memref,
                                       ValueRange indices, Value stored,
                                       Value mask, Value padding) {
  Type type = stored ? stored.getType() : op->getResult(0).getType();
  ArrayRef<int64_t> shape = getLaneShape(type);
  auto transfer = dyn_cast<VectorTransferOpInterface>(op);
  if (isa<VectorType>(getElementTypeOrSelf(memref)) ||
      !fillsItsBytes(getElementTypeOrSelf(memref)) ||
      (!transfer && shape.size() > indices.size()))
    return false;
  AffineMap map =
      transfer ? transfer.getPermutationMap()
               : AffineMap::getMinorIdentityMap(indices.size(), shape.size(),
                                                op->getContext());
  // A mask is laid out as the memref is.
  if (mask && !map.isMinorIdentity())
    return false;
  Registers first = get(indices), view = get(memref), lanes;
  for (auto [lane, at] : llvm::enumerate(listPositions(shape))) {
    Registers own = first, conditions;
    if (mask)
      conditions.push_back(values.at(mask)[lane]);
    for (auto [axis, result] : llvm::enumerate(map.getResults())) {
      auto dim = dyn_cast<AffineDimExpr>(result);
      if (!dim)
        continue;
      Register &subscript = own[dim.getPosition()];
      subscript = compute(Meaning::Add, subscript, index(at[axis]));
      if (transfer && !transfer.isDimInBounds(axis))
        conditions.push_back(
            compare(arith::CmpIPredicate::slt, subscript,
                    view[ViewLayout::FirstSize + dim.getPosition()]));
    }
    auto access = [&, lane = lane] {
      if (stored)
        store(values.at(stored)[lane], memref, own);
      else
        lanes.push_back(load(memref, own));
    };
    if (conditions.empty()) {
      access();
      continue;
    }
    Register condition = conditions.pop_back_val();
    for (Register other : conditions)
      condition = compute(Meaning::And, builder.getI1Type(), condition, other);
    emitIf(condition, access);
    if (!stored)
      lanes.back() = select(
          type, condition, lanes.back(),
          values.at(padding)[isa<VectorType>(padding.getType()) ? lane : 0]);
  }
  bind(op->getResults(), lanes);
  return true;
}

bool Translator::translateVector(Operation *op) {
  auto makeMask = [&](ArrayRef<Register> ends) {
    Registers lanes;
    ArrayRef<int64_t> shape = getLaneShape(op->getResult(0).getType());
    for (const LanePosition &at : listPositions(shape)) {
      lanes.push_back(constant(builder.getBoolAttr(true)));
      for (auto [each, end] : llvm::zip(at, ends))
        lanes.back() =
            compute(Meaning::And, builder.getI1Type(), lanes.back(),
                    compare(arith::CmpIPredicate::slt, index(each), end));
    }
    bind(op->getResults(), lanes);
    return !shape.empty();
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](vector::LoadOp read) {
        return translateVectorAccess(op, read.getBase(), read.getIndices(), {},
                                     {}, {});
      })
      .Case([&](vector::StoreOp write) {
        return translateVectorAccess(op, write.getBase(), write.getIndices(),
                                     write.getValueToStore(), {}, {});
      })
      .Case([&](vector::MaskedLoadOp read) {
        return translateVectorAccess(op, read.getBase(), read.getIndices(), {},
                                     read.getMask(), read.getPassThru());
      })
      .Case<vector::MaskedStoreOp, vector::TransferWriteOp>([&](auto write) {
        return translateVectorAccess(op, write.getBase(), write.getIndices(),
                                     write.getValueToStore(), write.getMask(),
                                     {});
      })
      .Case([&](vector::TransferReadOp read) {
        return translateVectorAccess(op, read.getBase(), read.getIndices(), {},
                                     read.getMask(), read.getPadding());
      })
      .Case([&](vector::ExtractOp extract) {
        return translateLaneMove(op) ||
               translateDynamicMove(op, extract.getSource(),
                                    extract.getMixedPosition());
      })
      .Case([&](vector::InsertOp insert) {
        return translateLaneMove(op) ||
               translateDynamicMove(op, insert.getDest(),
                                    insert.getMixedPosition());
      })
      .Case([&](vector::StepOp step) {
        Registers lanes;
        for (int64_t lane : llvm::seq(step.getType().getNumElements()))
          lanes.push_back(index(lane));
        values[step] = lanes;
        return true;
      })
      .Case([&](vector::CreateMaskOp) {
        return makeMask(get(op->getOperands()));
      })
      .Case([&](vector::ConstantMaskOp mask) {
        return makeMask(llvm::map_to_vector(
            mask.getMaskDimSizes(), [&](int64_t end) { return index(end); }));
      })
      .Case([&](vector::ReductionOp reduction) {
        Registers lanes = get(Value(reduction.getVector()));
        Type type = reduction.getType();
        // Without an accumulator, a float sum starts from +0.
        if (reduction.getAcc())
          lanes.insert(lanes.begin(), getOne(reduction.getAcc()));
        else if (reduction.getKind() == vector::CombiningKind::ADD)
          lanes.insert(lanes.begin(), constant(builder.getZeroAttr(type)));
        Register sofar = lanes.front();
        for (Register lane : llvm::drop_begin(lanes))
          sofar = compute(*getMeaning(reduction.getKind(), type), type, sofar,
                          lane, Liberties(reduction.getFastmath()));
        values[reduction] = {sofar};
        return true;
      })
      .Case([&](vector::ContractionOp contraction) {
        return translateContraction(contraction);
      })
      .Default([&](Operation *) { return translateLaneMove(op); });
}
