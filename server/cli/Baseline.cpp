//===- Baseline.cpp - The findings that a repository already has ----------===//

#include "server/cli/Baseline.h"

#include "server/cli/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <nlohmann/json.hpp>

using namespace loopmap;
using llvm::createStringError;
using llvm::Expected;

static constexpr int baselineVersion = 1;

static bool isBaselineEntry(const nlohmann::json &entry) {
  auto hasText = [&](const char *key) {
    return entry.contains(key) && entry[key].is_string();
  };
  return llvm::all_of(std::array{"file", "symbol", "rule", "hash"}, hasText) &&
         entry.contains("count") && entry["count"].is_number_unsigned();
}

Expected<Baseline> Baseline::read(StringRef path) {
  auto refuse = [&](const Twine &reason) {
    return createStringError("cannot read the baseline '" + path +
                             "': " + reason);
  };
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return refuse(buffer.getError().message());
  const nlohmann::json root = nlohmann::json::parse(
      (*buffer)->getBuffer(), nullptr, /*allow_exceptions=*/false);
  if (root.contains("version") && root["version"].is_number() &&
      root["version"] != baselineVersion)
    return refuse("it has version " + root["version"].dump() +
                  ", and this Loopmap reads version " + Twine(baselineVersion));
  if (!root.contains("version") || !root["version"].is_number() ||
      !root.contains("findings") || !root["findings"].is_array() ||
      !llvm::all_of(root["findings"], isBaselineEntry))
    return refuse("it is not what --write-baseline writes");

  Baseline baseline(path);
  for (const nlohmann::json &entry : root["findings"])
    baseline.files[entry["file"]]
                  [{entry["symbol"], entry["rule"], entry["hash"]}] +=
        entry["count"].get<size_t>();
  return baseline;
}

Expected<Baseline> Baseline::create(StringRef path) {
  // With its argument left out, the flag would take the first file to check.
  if (path == "-" || path.ends_with(".mlir") ||
      llvm::sys::fs::is_directory(path))
    return createStringError("--write-baseline takes the name of a file to "
                             "write, such as baseline.json, not '" +
                             path + "'");
  // A baseline of another version, or with a merge conflict, may be replaced.
  if (llvm::sys::fs::is_regular_file(path))
    if (auto old = llvm::MemoryBuffer::getFile(path);
        old && !(*old)->getBuffer().trim().empty() &&
        !(*old)->getBuffer().contains("\"findings\""))
      return createStringError("'" + path +
                               "' is not a baseline, so it is not overwritten");
  return Baseline(path);
}

std::string Baseline::getName(StringRef file) const {
  if (file == "-")
    return getDisplayName(file).str();
  std::string name = getRealPath(file, llvm::sys::path::parent_path(path));
  return llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name);
}

void Baseline::add(StringRef file, const Document &document,
                   ArrayRef<Finding> findings) {
  Counts &counts = files[getName(file)];
  for (const Fingerprint &fingerprint : takeFingerprints(document, findings))
    ++counts[fingerprint];
}

llvm::Error Baseline::save() const {
  // One sorted line for each entry keeps diffs and merges small.
  std::string entries;
  llvm::ListSeparator comma(",");
  for (const auto &[file, counts] : files)
    for (const auto &[fingerprint, count] : counts)
      entries += StringRef(comma).str() + "\n  " +
                 nlohmann::ordered_json{{"file", file},
                                        {"symbol", fingerprint.symbol},
                                        {"rule", fingerprint.rule},
                                        {"hash", fingerprint.hash},
                                        {"count", count}}
                     .dump();
  return writeFile(path, "{\"version\": " + llvm::itostr(baselineVersion) +
                             ", \"findings\": [" + entries + "\n]}\n");
}

Baseline::Match Baseline::dropKnown(StringRef file, const Document &document,
                                    std::vector<Finding> &findings) const {
  auto listed = files.find(getName(file));
  if (listed == files.end())
    return {};
  Counts left = listed->second;
  Match match;
  std::vector<Finding> fresh;
  for (auto [finding, fingerprint] :
       llvm::zip_equal(findings, takeFingerprints(document, findings))) {
    if (size_t &count = left[fingerprint]; count > 0) {
      --count;
      ++match.known;
    } else {
      fresh.push_back(std::move(finding));
    }
  }
  findings = std::move(fresh);
  for (size_t count : llvm::make_second_range(left))
    match.gone += count;
  return match;
}
