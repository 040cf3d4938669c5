//===- Terms.h - Values as expressions over the inputs --------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TERMS_H
#define LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TERMS_H

#include "core/analysis/equivalence/Operators.h"

#include "llvm/ADT/DenseSet.h"

namespace loopmap::equivalence {

/// Equal expressions have one id, and each comes after its operands.
using TermId = uint32_t;

inline constexpr TermId noTerm = 0;
/// What memory holds before it is written, and the result of an undefined op.
inline constexpr TermId undefinedTerm = 1;
/// The other bytes of a value that lies in a buffer of bytes.
inline constexpr TermId continuedTerm = 2;
/// What an async copy is about to write.
inline constexpr TermId inFlightTerm = 3;
/// A value that is defined, but is not followed: bytes read as another type.
inline constexpr TermId opaqueTerm = 4;

struct Term {
  enum Kind : uint8_t { Special, Constant, Input, Operation };

  /// Of a constant or an input, an operator that has its type.
  OperatorId id : 24;
  Kind kind : 7;
  /// Whether it holds an undefined value.
  bool isTainted : 1;
  /// Terms, or the two halves of a constant, or an input and its element.
  std::array<uint32_t, 3> parts;
  /// The same for terms that differ only in their order and their liberties.
  /// It only says which terms to compare, so a collision proves nothing false.
  uint64_t digest;
};

class TermTable {
public:
  explicit TermTable(OperatorTable &operators);

  const Term &operator[](TermId id) const { return terms[id]; }
  size_t size() const { return terms.size(); }
  const Operator &getOperator(TermId id) const {
    return operators[terms[id].id];
  }
  Type getType(TermId id) const { return getOperator(id).type; }
  int64_t getBits(TermId constant) const {
    return int64_t(terms[constant].parts[0] | uint64_t(terms[constant].parts[1])
                                                  << 32);
  }
  /// The digest of the term as an operand.
  uint64_t getDigest(TermId id) const;
  bool isPositiveZero(TermId id) const {
    return terms[id].kind == Term::Constant && getBits(id) == 0;
  }

  /// An integer is held sign-extended, and a float as its bits.
  TermId getConstant(Type type, int64_t bits);
  TermId getConstant(TypedAttr value);
  TermId getInput(Type type, uint32_t input, uint32_t element);
  /// Applies only identities that hold for all operands, NaNs counting as one.
  TermId apply(OperatorId id, TermId a, TermId b = noTerm, TermId c = noTerm);

  OperatorTable &operators;

private:
  OperatorId getLeafOperator(Type type);
  TermId intern(Term term);
  bool isOperation(TermId id, Meaning meaning) const {
    return terms[id].kind == Term::Operation &&
           getOperator(id).meaning == meaning;
  }
  bool isNeutral(const Operator &op, TermId id) const;
  TermId foldFloats(const Operator &op, TermId a, TermId b);
  TermId joinHalves(TermId low, TermId high) const;
  TermId simplify(const Operator &op, TermId a, TermId b, TermId c);

  std::vector<Term> terms;
  /// Open addressing. Its size is a power of two.
  std::vector<TermId> slots;
  DenseMap<Type, OperatorId> leafOperators;
};

/// Decides whether terms of the second function may stand for the first's.
class TermMatcher {
public:
  explicit TermMatcher(const TermTable &terms) : terms(terms) {}

  /// After it has said no, it must not be asked again.
  bool matches(TermId first, TermId second);
  /// Whether it said no to terms that differ only in order or liberties.
  bool differsInRounding() const { return isRounding; }

private:
  bool matchOperands(TermId first, TermId second);
  bool matchReordered(TermId first, TermId second);

  const TermTable &terms;
  SmallVector<std::pair<TermId, TermId>, 0> pending;
  DenseSet<std::pair<TermId, TermId>> seen;
  int64_t stepsLeft = 200'000'000;
  bool isRounding = false;
};

} // namespace loopmap::equivalence

#endif // LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TERMS_H
