//===- Baseline.h - The findings that a repository already has ------------===//

#ifndef LOOPMAP_SERVER_CLI_BASELINE_H
#define LOOPMAP_SERVER_CLI_BASELINE_H

#include "server/cli/Fingerprints.h"

#include "llvm/Support/Error.h"

#include <map>

namespace loopmap {

/// Names files from its own folder, so the working directory does not matter.
class Baseline {
public:
  /// What a baseline says of one file's findings.
  struct Match {
    size_t known = 0;
    /// Those that it lists, and that the file no longer has.
    size_t gone = 0;
  };

  static llvm::Expected<Baseline> read(StringRef path);
  /// An empty one, to be saved at `path`. Fails if another file is there.
  static llvm::Expected<Baseline> create(StringRef path);

  void add(StringRef file, const Document &document,
           ArrayRef<Finding> findings);
  llvm::Error save() const;

  /// Drops the findings that are listed, each as often as it is listed.
  Match dropKnown(StringRef file, const Document &document,
                  std::vector<Finding> &findings) const;

private:
  using Counts = std::map<Fingerprint, size_t>;

  explicit Baseline(StringRef path) : path(path) {}
  std::string getName(StringRef file) const;

  std::string path;
  std::map<std::string, Counts> files;
};

} // namespace loopmap

#endif // LOOPMAP_SERVER_CLI_BASELINE_H
