//===- Records.h - The fields of TableGen's records -----------------------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_RECORDS_H
#define LOOPMAP_CORE_TEXT_DIALECTS_RECORDS_H

#include "core/base/support/LLVM.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/TableGen/Record.h"

namespace loopmap::records {

/// Empty or null if the record lacks the field, or leaves it unset.
StringRef getString(const llvm::Record &record, StringRef field);
const llvm::Record *getRecord(const llvm::Record &record, StringRef field);
bool isSet(const llvm::Record &record, StringRef bit);

std::string joinLines(StringRef text);

/// Of an op, a type or an attribute.
std::string getDialectName(const llvm::Record &record);

/// An argument, a result or a parameter.
struct Variable {
  StringRef name;
  /// Null for a parameter that is only a type of C++.
  const llvm::Record *constraint;
  std::string summary;
  /// Its effects.
  std::vector<const llvm::Record *> decorators;

  bool is(StringRef className) const {
    return constraint && constraint->isSubClassOf(className);
  }
};
SmallVector<Variable> listVariables(const llvm::Record &record,
                                    StringRef field);

/// The constraint that an optional or a confined one is made from.
const llvm::Record &getBase(const llvm::Record &constraint);

/// Those of an op, with lists and the bases of interfaces spelled out.
std::vector<const llvm::Record *> listTraits(const llvm::Record &op);

/// Whether the cases of an enum are bits.
bool isBitEnum(const llvm::Record &values);

} // namespace loopmap::records

#endif // LOOPMAP_CORE_TEXT_DIALECTS_RECORDS_H
