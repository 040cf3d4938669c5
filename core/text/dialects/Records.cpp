//===- Records.cpp - The fields of TableGen's records ---------------------===//

#include "core/text/dialects/Records.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

using llvm::DagInit;
using llvm::DefInit;
using llvm::Record;

StringRef records::getString(const Record &record, StringRef field) {
  const llvm::RecordVal *value = record.getValue(field);
  const auto *string =
      value ? dyn_cast<llvm::StringInit>(value->getValue()) : nullptr;
  return string ? string->getValue() : "";
}

const Record *records::getRecord(const Record &record, StringRef field) {
  const llvm::RecordVal *value = record.getValue(field);
  const auto *def = value ? dyn_cast<DefInit>(value->getValue()) : nullptr;
  return def ? def->getDef() : nullptr;
}

bool records::isSet(const Record &record, StringRef bit) {
  const llvm::RecordVal *value = record.getValue(bit);
  const auto *set =
      value ? dyn_cast<llvm::BitInit>(value->getValue()) : nullptr;
  return set && set->getValue();
}

std::string records::joinLines(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return llvm::join(words, " ");
}

std::string records::getDialectName(const Record &record) {
  const Record *dialect =
      getRecord(record, record.getValue("opDialect") ? "opDialect" : "dialect");
  return dialect ? getString(*dialect, "name").str() : "";
}

SmallVector<records::Variable> records::listVariables(const Record &record,
                                                      StringRef field) {
  const DagInit *dag = record.getValueAsDag(field);
  SmallVector<Variable> variables;
  for (unsigned index = 0; index < dag->getNumArgs(); ++index) {
    const auto *def = dyn_cast<DefInit>(dag->getArg(index));
    Variable variable{dag->getArgNameStr(index), def ? def->getDef() : nullptr};
    StringRef role;
    if (variable.is("OpVariable")) {
      role = getString(*variable.constraint, "summary");
      variable.decorators =
          variable.constraint->getValueAsListOfDefs("decorators");
      variable.constraint = getRecord(*variable.constraint, "constraint");
    }
    if (variable.constraint)
      variable.summary = joinLines(getString(*variable.constraint, "summary"));
    if (!role.empty() && role != variable.summary)
      variable.summary = joinLines(role) + "; " + variable.summary;
    variables.push_back(std::move(variable));
  }
  return variables;
}

const Record &records::getBase(const Record &constraint) {
  for (StringRef field : {"baseAttr", "baseProperty"})
    if (const Record *base = getRecord(constraint, field);
        base && !constraint.getValue("enumerants") &&
        !constraint.getValue("enum"))
      return getBase(*base);
  return constraint; // NOLINT(bugprone-return-const-ref-from-parameter)
}

std::vector<const Record *> records::listTraits(const Record &op) {
  llvm::SetVector<const Record *> traits;
  traits.insert_range(op.getValueAsListOfDefs("traits"));
  for (size_t next = 0; next < traits.size(); ++next)
    for (StringRef field : {"traits", "baseInterfaces"})
      if (traits[next]->getValue(field))
        traits.insert_range(traits[next]->getValueAsListOfDefs(field));
  return {traits.begin(), traits.end()};
}

bool loopmap::records::isBitEnum(const Record &values) {
  // A project's own copy of MLIR's files may be too old for the first class.
  return values.isSubClassOf("BitEnumBase") ||
         values.isSubClassOf("BitEnumAttr");
}
