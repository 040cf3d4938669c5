//===- DialectCatalog.h - What is known of a project's dialects -----------===//
//
// Nothing is read until an op of another project is met, and then only the
// files of its dialect are parsed.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_DIALECTCATALOG_H
#define LOOPMAP_CORE_TEXT_DIALECTS_DIALECTCATALOG_H

#include "core/text/dialects/OpDefinition.h"
#include "core/text/dialects/OpMeaning.h"
#include "core/text/dialects/Reference.h"

#include <map>
#include <memory>

namespace loopmap {

/// The settings `dialects` and `ops`.
struct DialectSettings {
  /// Absolute.
  std::vector<std::string> paths;
  std::map<std::string, OpMeaning, std::less<>> ops;

  bool operator==(const DialectSettings &) const = default;
};

/// What is wrong with a .td file.
struct TableGenFault {
  std::string file;
  /// From 1.
  unsigned line = 0, column = 0;
  std::string message;

  std::string describe() const {
    return message + "; the ops that this defines stay unknown";
  }
  auto operator<=>(const TableGenFault &) const = default;
};

/// What the .td files say of one dialect.
struct ProjectDialect {
  std::map<StringRef, OpDefinition> ops;
  /// Of the dialect, and of its ops, types and attributes.
  std::map<StringRef, ReferenceEntry> references;
  /// `!` if it has no types but those of the .td files, and `#` likewise.
  StringRef generatedSigils;
  /// With one, some of its ops may be missing.
  std::vector<TableGenFault> faults;
};

/// Any number of threads may share one. What it gives lives as long as it does.
class DialectCatalog {
public:
  explicit DialectCatalog(DialectSettings settings);
  ~DialectCatalog();

  /// Equal settings give the same catalog until one of its files changes. Empty
  /// ones give null.
  static std::shared_ptr<const DialectCatalog> get(DialectSettings settings);
  /// Has `get` make new catalogs, as after a .td file was created.
  static void forgetAll();
  /// What a null catalog stands for: it has only the presets.
  static const DialectCatalog &getDefault();

  const DialectSettings &getSettings() const { return settings; }
  /// From `ops`, or else from the presets. Null if neither has the op.
  const OpMeaning *findMeaning(StringRef op) const;

  /// These only scan the files.
  ArrayRef<StringRef> listDialects() const;
  bool hasDialect(StringRef name) const {
    return llvm::is_contained(listDialects(), name);
  }

  /// These parse the files of a dialect when it is first asked for, and give
  /// null if there are none.
  const ProjectDialect *findDialect(StringRef name) const;
  const OpDefinition *findOp(StringRef name) const;
  /// Whether a .td file in a folder of the dialect's files has the name of this
  /// op, type or attribute in a string, as one that the settings leave out may.
  bool mayDefine(StringRef name) const;
  /// Parses those of several dialects at once.
  void load(ArrayRef<StringRef> dialects) const;

  /// As the functions of Reference.h, with the project's entries too.
  std::optional<ReferenceEntry> findReference(StringRef name) const;
  std::vector<ReferenceEntry> listReferences(StringRef prefix) const;

  /// Of the files that have been parsed so far, sorted.
  std::vector<TableGenFault> getFaults() const;

private:
  struct State;

  DialectSettings settings;
  std::unique_ptr<State> state;
};

/// The path to add to the setting `dialects` for each of `dialects` that has
/// .td files in or below `folder`.
std::map<std::string, std::string>
findDialectPaths(StringRef folder, ArrayRef<std::string> dialects);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_DIALECTCATALOG_H
