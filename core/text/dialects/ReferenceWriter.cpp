//===- ReferenceWriter.cpp - Documentation from TableGen's records --------===//

#include "core/text/dialects/ReferenceWriter.h"
#include "core/text/dialects/AssemblyFormat.h"
#include "core/text/dialects/Records.h"
#include "core/text/dialects/Reference.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace loopmap;
using namespace loopmap::records;

using llvm::DagInit;
using llvm::Record;
using PartKind = ReferenceEntry::Part::Kind;

/// Takes off the indentation of the .td file, which Markdown would read as
/// code.
static std::string unindent(StringRef text) {
  SmallVector<StringRef> lines(llvm::split(text, '\n'));
  size_t indent = StringRef::npos;
  for (StringRef line : llvm::drop_begin(lines))
    if (!line.trim().empty() && indent == StringRef::npos)
      indent = line.find_first_not_of(' ');
  for (StringRef &line : lines)
    line = line.substr(std::min(indent, line.find_first_not_of(' '))).rtrim();
  return StringRef(llvm::join(lines, "\n")).trim().str();
}

static bool definesSymbol(const Record &op) {
  return llvm::any_of(listTraits(op), [](const Record *trait) {
    return llvm::is_contained({"SymbolOpInterface", "FunctionOpInterface"},
                              getString(*trait, "cppInterfaceName"));
  });
}

namespace {
class EntryWriter {
public:
  EntryWriter(ReferenceTexts &entries, const std::string &name,
              StringRef summary, StringRef description, StringRef syntax,
              bool isSymbol = false)
      : text(entries[name]) {
    text.clear();
    add(name);
    add(isSymbol ? "symbol" : "");
    add(summary);
    add(description);
    add(syntax);
  }
  EntryWriter(ReferenceTexts &entries, const std::string &name,
              const Record &record, StringRef syntax = "",
              bool isSymbol = false)
      : EntryWriter(entries, name, joinLines(getString(record, "summary")),
                    unindent(getString(record, "description")), syntax,
                    isSymbol) {}

  void addPart(PartKind kind, const Variable &variable,
               ArrayRef<std::string> givenCases = {});

private:
  void add(StringRef field) {
    llvm::copy_if(field, std::back_inserter(text),
                  [](char c) { return c != fieldSeparator && c != '\0'; });
    text += fieldSeparator;
  }

  std::string &text;
};
} // namespace

static const Record *findEnum(const Record &constraint) {
  return constraint.getValue("enumerants") ? &constraint
                                           : getRecord(constraint, "enum");
}

static bool hasBareValue(const Record &attribute) {
  return !getString(attribute, "assemblyFormat").trim().starts_with("`<`");
}

/// `#arith.fastmath<`, or `#gpu<dim ` if its format has no brackets.
static std::string getCasePrefix(const Record &attribute) {
  std::string dialect = getDialectName(attribute),
              mnemonic = getString(attribute, "mnemonic").str();
  if (mnemonic.empty())
    return "";
  return hasBareValue(attribute) ? "#" + dialect + "<" + mnemonic + " "
                                 : "#" + dialect + "." + mnemonic + "<";
}

void EntryWriter::addPart(PartKind kind, const Variable &variable,
                          ArrayRef<std::string> givenCases) {
  SmallVector<StringRef> cases(givenCases);
  std::string prefix;
  bool takesBits = false;
  if (variable.constraint) {
    const Record &base = getBase(*variable.constraint);
    const Record *element = getRecord(base, "elementAttr");
    if (const Record *values = findEnum(element ? *element : base)) {
      for (const Record *each : values->getValueAsListOfDefs("enumerants"))
        cases.push_back(getString(*each, "str"));
      prefix = getCasePrefix(base);
      takesBits = isBitEnum(*values);
    }
  }
  add(std::string(1, llvm::to_underlying(kind)));
  add(variable.name);
  add(variable.summary);
  add(llvm::join(cases, std::string(1, caseSeparator)));
  add(prefix);
  add(takesBits ? "bits" : "");
}

static std::string spellValue(const Variable &value) {
  return ("%" + (value.name.empty() ? "result" : value.name) +
          (value.is("Variadic") || value.is("VariadicOfVariadic") ? "..." : ""))
      .str();
}

static void addOp(const Record &op, ReferenceTexts &entries) {
  std::string name = getDialectName(op) + "." + getString(op, "opName").str();
  SmallVector<Variable> arguments = listVariables(op, "arguments"),
                        results = listVariables(op, "results"),
                        regions = listVariables(op, "regions");
  auto operands = llvm::filter_to_vector(arguments, [](const Variable &each) {
    return each.is("TypeConstraint");
  });
  auto joinValues = [](ArrayRef<Variable> values) {
    return llvm::join(llvm::map_range(values, spellValue), ", ");
  };
  auto spell = [&](StringRef variable) -> std::string {
    auto isIt = [&](const Variable &each) { return each.name == variable; };
    if (variable == "operands" && llvm::none_of(arguments, isIt))
      return joinValues(operands);
    if (llvm::any_of(regions, isIt))
      return "{ ... }";
    const Variable *argument = llvm::find_if(arguments, isIt);
    if (argument == arguments.end() || !argument->constraint)
      return "^" + variable.str();
    if (argument->is("TypeConstraint"))
      return spellValue(*argument);
    const Record &base = getBase(*argument->constraint);
    if (base.getName().ends_with("SymbolRefAttr") ||
        base.getName() == "SymbolNameAttr")
      return "@" + variable.str();
    // A keyword stands for it.
    if (base.getName() == "UnitAttr" || base.getName() == "UnitProp")
      return "";
    return base.isSubClassOf("AttrDef") && !hasBareValue(base)
               ? "<" + variable.str() + ">"
               : variable.str();
  };

  std::string syntax = results.empty() ? "" : joinValues(results) + " = ";
  StringRef format = findEquivalentFormat(name);
  if (format.empty())
    format = getString(op, "assemblyFormat");
  if (!format.empty())
    syntax = renderFormat(syntax + name, format, spell);
  else
    syntax += "\"" + name + "\"(" + joinValues(operands) + ")" +
              (regions.empty() ? "" : " ({ ... })") +
              " ⟨{...}⟩ : (types) -> types";

  EntryWriter entry(entries, name, op, syntax, definesSymbol(op));
  for (const Variable &argument : arguments)
    entry.addPart(argument.is("TypeConstraint") ? PartKind::Operand
                                                : PartKind::Attribute,
                  argument);
  for (const Variable &result : results)
    entry.addPart(PartKind::Result, result);
}

/// The enum that a parameter holds, whose constraint names only a type of C++.
static const Record *findEnumOfParameter(const Record &owner,
                                         const Variable &parameter,
                                         StringRef type) {
  if (const Record *wrapped = getRecord(owner, "enum"))
    return wrapped;
  if (parameter.constraint)
    type = getString(*parameter.constraint, "cppType");
  type = type.rtrim('>');
  type = type.substr(type.find_last_of(":<") + 1);
  type.consume_back("Attr");
  for (const Record *each :
       owner.getRecords().getAllDerivedDefinitionsIfDefined("EnumInfo"))
    if (getString(*each, "className") == type)
      return each;
  return nullptr;
}

/// Shows whether a parameter is a list, or may be left out.
static std::string spellParameter(const Variable &parameter) {
  if (parameter.is("ArrayRefParameter") ||
      parameter.is("OptionalArrayRefParameter"))
    return parameter.name.str() + ", ...";
  if (parameter.constraint &&
      !getString(*parameter.constraint, "defaultValue").empty())
    return "⟨" + parameter.name.str() + "⟩";
  return parameter.name.str();
}

static void addTypeOrAttribute(const Record &record, ReferenceTexts &entries) {
  bool isType = record.isSubClassOf("TypeDef");
  std::string sigil = isType ? "!" : "#", dialect = getDialectName(record);
  StringRef mnemonic = getString(record, "mnemonic");
  std::string name =
      sigil + (mnemonic.empty()
                   ? getString(record, isType ? "typeName" : "attrName").str()
                   : dialect + "." + mnemonic.str());
  SmallVector<Variable> parameters = listVariables(record, "parameters");
  StringRef format = getString(record, "assemblyFormat");
  auto spell = [&](StringRef variable) {
    if (parameters.size() == 1 && variable != "struct" && !format.contains('?'))
      return spellParameter(parameters.front());
    if (variable != "params" && variable != "struct")
      return variable.str();
    return llvm::join(llvm::map_range(parameters,
                                      [&](const Variable &each) {
                                        return each.name.str() +
                                               (variable == "struct" ? " = ..."
                                                                     : "");
                                      }),
                      ", ");
  };
  std::string syntax = parameters.empty() && !mnemonic.empty() ? name : "";
  if (!format.trim().empty())
    syntax = hasBareValue(record) && !format.trim().starts_with('(')
                 ? renderFormat(sigil + dialect + "<" + mnemonic.str(), format,
                                spell) +
                       ">"
                 : renderFormat(name, format, spell);

  EntryWriter entry(entries, name, record, syntax);
  const DagInit *dag = record.getValueAsDag("parameters");
  for (auto [index, parameter] : llvm::enumerate(parameters)) {
    const auto *type = dyn_cast<llvm::StringInit>(dag->getArg(index));
    parameter.constraint =
        findEnumOfParameter(record, parameter, type ? type->getValue() : "");
    entry.addPart(PartKind::Parameter, parameter);
  }
}

/// These types are defined in C++, and TableGen has only a constraint for each.
static StringRef findTypeOfConstraint(StringRef constraint) {
  return llvm::StringSwitch<StringRef>(constraint)
      .Case("GPU_AsyncToken", "!gpu.async.token")
      .Case("GPU_MMAMatrix", "!gpu.mma_matrix")
      .Case("GPU_SparseDnTensorHandle", "!gpu.sparse.dntensor_handle")
      .Case("GPU_SparseSpMatHandle", "!gpu.sparse.spmat_handle")
      .Case("GPU_SparseSpGEMMOpHandle", "!gpu.sparse.spgemmop_handle")
      .Case("SPIRV_AnyPtr", "!spirv.ptr")
      .Case("SPIRV_AnyArray", "!spirv.array")
      .Case("SPIRV_AnyRTArray", "!spirv.rtarray")
      .Case("SPIRV_AnyStruct", "!spirv.struct")
      .Case("SPIRV_AnyMatrix", "!spirv.matrix")
      .Case("SPIRV_AnyImage", "!spirv.image")
      .Case("SPIRV_AnySampledImage", "!spirv.sampled_image")
      .Case("SPIRV_AnyCooperativeMatrix", "!spirv.coopmatrix")
      .Case("quant_QuantizedType", "!quant.uniform")
      .Default("");
}

void loopmap::addOpsOfCpp(ReferenceTexts &entries) {
  EntryWriter(
      entries, "affine.dma_start",
      "starts to copy elements from one memref to another",
      "The copy runs on after the op, and `affine.dma_wait` on the same "
      "tag waits for its end. All indices are affine expressions.",
      "affine.dma_start %source[...], %destination[...], %tag[...], "
      "%count⟨, %stride, %countPerStride⟩ : type(source), "
      "type(destination), type(tag)");
  EntryWriter(entries, "affine.dma_wait",
              "waits for the end of an `affine.dma_start`",
              "The tag and the count are those of the copy that it waits for.",
              "affine.dma_wait %tag[...], %count : type(tag)");
}

static void addPass(const Record &pass, ReferenceTexts &entries) {
  EntryWriter entry(entries, "--" + getString(pass, "argument").str(), pass);
  for (const Record *option : pass.getValueAsListOfDefs("options")) {
    // The values of an enum are in C++: `clEnumValN(Kind::A, "a", "help")`.
    SmallVector<std::string> cases;
    for (StringRef value : llvm::drop_begin(llvm::split(
             getString(*option, "additionalOptFlags"), "clEnumValN(")))
      cases.push_back(value.split('"').second.split('"').first.str());
    if (getString(*option, "type") == "bool")
      cases = {"true", "false"};
    entry.addPart(PartKind::Parameter,
                  {getString(*option, "argument"), nullptr,
                   joinLines(getString(*option, "description"))},
                  cases);
  }
}

void loopmap::addReferenceText(const Record &record, ReferenceTexts &entries) {
  if (record.isSubClassOf("Op"))
    addOp(record, entries);
  else if (record.isSubClassOf("AttrOrTypeDef"))
    addTypeOrAttribute(record, entries);
  else if (record.isSubClassOf("PassBase"))
    addPass(record, entries);
  else if (record.isSubClassOf("Dialect"))
    EntryWriter(entries, getString(record, "name").str(), record);
  else if (StringRef type = findTypeOfConstraint(record.getName());
           !type.empty())
    EntryWriter(entries, type.str(), record);
}
