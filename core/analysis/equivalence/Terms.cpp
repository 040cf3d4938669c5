//===- Terms.cpp - Values as expressions over the inputs ------------------===//

#include "core/analysis/equivalence/Terms.h"

#include "llvm/ADT/APSInt.h"

using namespace loopmap;
using namespace loopmap::equivalence;

static uint64_t mixBits(uint64_t a, uint64_t b) {
  a = (a ^ a >> 31) * 0x9e3779b97f4a7c15 + b;
  a = (a ^ a >> 29) * 0xbf58476d1ce4e5b9;
  return a ^ a >> 32;
}

static uint64_t hashTerm(const Term &term) {
  return mixBits(term.parts[0] | uint64_t(term.parts[1]) << 32,
                 term.parts[2] | uint64_t(term.id * 4 + term.kind) << 32);
}

TermTable::TermTable(OperatorTable &operators)
    : operators(operators), slots(1 << 12) {
  for (uint32_t id : llvm::seq(opaqueTerm + 1))
    terms.push_back({getLeafOperator(nullptr),
                     Term::Special,
                     /*isTainted=*/id != noTerm,
                     {id, 0, 0},
                     id});
}

OperatorId TermTable::getLeafOperator(Type type) {
  auto [entry, isNew] = leafOperators.try_emplace(type);
  if (isNew)
    entry->second = operators[operators.get(Meaning::Other, type)].exact;
  return entry->second;
}

TermId TermTable::intern(Term term) {
  auto find = [&](const Term &wanted) -> TermId & {
    for (size_t slot = hashTerm(wanted);; ++slot) {
      TermId &id = slots[slot & (slots.size() - 1)];
      if (!id || (terms[id].parts == wanted.parts &&
                  terms[id].id == wanted.id && terms[id].kind == wanted.kind))
        return id;
    }
  };
  if (2 * terms.size() > slots.size()) {
    slots.assign(4 * slots.size(), noTerm);
    for (TermId id = opaqueTerm + 1; id < terms.size(); ++id)
      find(terms[id]) = id;
  }
  TermId &id = find(term);
  if (!id) {
    id = terms.size();
    terms.push_back(term);
  }
  return id;
}

uint64_t TermTable::getDigest(TermId id) const {
  return mixBits(terms[id].digest, getOperator(id).exact);
}

TermId TermTable::getConstant(Type type, int64_t bits) {
  return intern({getLeafOperator(type),
                 Term::Constant,
                 false,
                 {uint32_t(bits), uint32_t(bits >> 32), 0},
                 mixBits(bits, 1)});
}

TermId TermTable::getConstant(TypedAttr value) {
  if (auto real = dyn_cast_if_present<FloatAttr>(value))
    return getConstant(
        real.getType(),
        int64_t(real.getValue().bitcastToAPInt().getZExtValue()));
  return value ? getConstant(value.getType(),
                             cast<IntegerAttr>(value).getValue().getSExtValue())
               : undefinedTerm;
}

TermId TermTable::getInput(Type type, uint32_t input, uint32_t element) {
  return intern({getLeafOperator(type),
                 Term::Input,
                 false,
                 {input, element, 0},
                 mixBits(element, input + 2)});
}

static APFloat toFloat(Type type, int64_t bits) {
  return {cast<FloatType>(type).getFloatSemantics(),
          APInt(type.getIntOrFloatBitWidth(), bits)};
}

bool TermTable::isNeutral(const Operator &op, TermId id) const {
  if (terms[id].kind != Term::Constant)
    return false;
  int64_t bits = getBits(id);
  switch (op.meaning) {
  case Meaning::Add:
  case Meaning::Or:
  case Meaning::Xor:
  case Meaning::MaxU:
    return bits == 0;
  case Meaning::Multiply:
    return bits == 1;
  case Meaning::And:
  case Meaning::MinU:
    return bits == -1;
  case Meaning::MinS:
    return bits == llvm::maxIntN(op.bits);
  case Meaning::MaxS:
    return bits == llvm::minIntN(op.bits);
  case Meaning::AddF:
    return toFloat(op.type, bits).isNegZero();
  case Meaning::MultiplyF:
    return toFloat(op.type, bits).isExactlyValue(1);
  case Meaning::MinimumF:
    return toFloat(op.type, bits).isPosInfinity();
  case Meaning::MaximumF:
    return toFloat(op.type, bits).isNegInfinity();
  default:
    return toFloat(op.type, bits).isNaN();
  }
}

TermId TermTable::foldFloats(const Operator &op, TermId a, TermId b) {
  if (!isa<FloatType>(op.type) || op.meaning == Meaning::Other)
    return noTerm;
  const llvm::fltSemantics &semantics =
      cast<FloatType>(op.type).getFloatSemantics();
  APFloat value(semantics);
  bool losesInfo = false;
  if (op.meaning == Meaning::FromSigned)
    value.convertFromAPInt(APInt(64, getBits(a)), /*IsSigned=*/true,
                           APFloat::rmNearestTiesToEven);
  else if (isa<FloatType>(op.operandType))
    value = toFloat(op.operandType, getBits(a));
  switch (op.meaning) {
  case Meaning::FromSigned:
    break;
  case Meaning::ConvertF:
    value.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
    break;
  case Meaning::NegateF:
    value.changeSign();
    break;
  case Meaning::AddF:
    value = value + toFloat(op.type, getBits(b));
    break;
  case Meaning::MultiplyF:
    if (op.liberties & isFused)
      return noTerm;
    value = value * toFloat(op.type, getBits(b));
    break;
  case Meaning::DivideF:
    value = value / toFloat(op.type, getBits(b));
    break;
  default:
    return noTerm;
  }
  return getConstant(op.type, int64_t(value.bitcastToAPInt().getZExtValue()));
}

/// A shuffle moves 64 bits as two words. Gives `x` for `low(x) | high(x) <<
/// 32`.
TermId TermTable::joinHalves(TermId low, TermId high) const {
  auto getWhole = [&](TermId word) {
    if (!isOperation(word, Meaning::CastU) ||
        getOperator(word).operandBits != 32)
      return noTerm;
    word = terms[word].parts[0];
    return isOperation(word, Meaning::CastS) && !getOperator(word).liberties
               ? terms[word].parts[0]
               : noTerm;
  };
  auto getShifted = [&](TermId id, Meaning shift) {
    TermId amount = terms[id].parts[1];
    return isOperation(id, shift) && !getOperator(id).liberties &&
                   terms[amount].kind == Term::Constant && getBits(amount) == 32
               ? terms[id].parts[0]
               : noTerm;
  };
  TermId whole = getWhole(low);
  TermId other = getShifted(getWhole(getShifted(high, Meaning::ShiftLeft)),
                            Meaning::ShiftRightU);
  return whole == other && getType(whole) == getType(low) &&
                 getOperator(low).bits == 64
             ? whole
             : noTerm;
}

TermId TermTable::simplify(const Operator &op, TermId a, TermId b, TermId c) {
  auto isConstant = [&](TermId id) {
    return !id || terms[id].kind == Term::Constant;
  };
  if (op.meaning == Meaning::Select) {
    if (isConstant(a))
      return getBits(a) ? b : c;
    return b == c && !terms[a].isTainted ? b : noTerm;
  }
  if (isConstant(a) && isConstant(b) && !c) {
    if (op.isOnIntegers()) {
      auto value = evaluate(op, getBits(a), b ? getBits(b) : 0);
      return value ? getConstant(op.type, *value) : undefinedTerm;
    }
    if (TermId folded = foldFloats(op, a, b))
      return folded;
  }
  // A liberty such as `nnan` makes some results undefined, which must show.
  if (op.liberties & ~(mayReorder | mayContract | isInCombiner))
    return noTerm;
  if (op.isCommutative()) {
    if (isNeutral(op, a))
      return b;
    if (isNeutral(op, b) || (a == b && op.isIdempotent()))
      return a;
  }
  if (op.meaning == Meaning::Or)
    return std::max(joinHalves(a, b), joinHalves(b, a));
  if (terms[a].kind != Term::Operation)
    return noTerm;
  const Operator &inner = getOperator(a);
  bool undoes = op.meaning == Meaning::CastS
                    ? (inner.meaning == Meaning::CastS ||
                       inner.meaning == Meaning::CastU) &&
                          inner.bits >= inner.operandBits
                    : (op.meaning == Meaning::Bitcast ||
                       op.meaning == Meaning::NegateF) &&
                          inner.meaning == op.meaning;
  return undoes && inner.operandType == op.type &&
                 !(inner.liberties & ~(mayReorder | mayContract))
             ? terms[a].parts[0]
             : noTerm;
}

TermId TermTable::apply(OperatorId id, TermId a, TermId b, TermId c) {
  const Operator &op = operators[id];
  if (TermId simpler = simplify(op, a, b, c))
    return simpler;
  if (op.meaning == Meaning::Select) {
    // Both branches of an `if` have stored to one element.
    if (isOperation(b, Meaning::Select) && terms[b].parts[0] == a)
      b = terms[b].parts[1];
    if (isOperation(c, Meaning::Select) && terms[c].parts[0] == a)
      c = terms[c].parts[2];
  }

  uint64_t digest = 0;
  if (op.isCommutative()) {
    if (a > b)
      std::swap(a, b);
    auto getShare = [&](TermId operand) -> uint64_t {
      if (terms[operand].kind == Term::Operation &&
          getOperator(operand).exact == op.exact)
        return terms[operand].digest;
      return op.meaning == Meaning::AddF && isPositiveZero(operand)
                 ? 0
                 : getDigest(operand);
    };
    uint64_t x = getShare(a), y = getShare(b);
    digest = op.isIdempotent() ? std::min(x >> 32, y >> 32) << 32 |
                                     std::min(uint32_t(x), uint32_t(y))
                               : x + y;
  } else {
    digest = mixBits(mixBits(getDigest(a), getDigest(b)), getDigest(c));
  }
  return intern({id,
                 Term::Operation,
                 terms[a].isTainted || terms[b].isTainted || terms[c].isTainted,
                 {a, b, c},
                 digest});
}
