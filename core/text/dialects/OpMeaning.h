//===- OpMeaning.h - What the setting `ops` says of an op -----------------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_OPMEANING_H
#define LOOPMAP_CORE_TEXT_DIALECTS_OPMEANING_H

#include "core/base/support/LLVM.h"

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace loopmap {

struct OpMeaning {
  enum class Kind : uint8_t {
    Unknown,
    Pure,
    Uniform,
    Identity,
    Swizzle,
    Buffer,
    LoadSlice,
    StoreSlice,
    Export,
    Like
  };

  Kind kind = Kind::Unknown;
  /// The upstream op that it acts like.
  std::string like;
  /// The words after the first: a dimension, the clause that names a buffer, or
  /// those that give an identity's least value, greatest value and divisor.
  std::vector<std::string> words;
  /// Those after `with`, which the op may have and still act like `like`.
  std::vector<std::string> allowedWords;

  bool operator==(const OpMeaning &) const = default;
};

/// Its names and numbers, without quotes and punctuation.
SmallVector<StringRef> splitIntoWords(StringRef text);

/// Reads `pure`, `buffer binding`, `gpu.thread_id x` and the like.
llvm::Expected<OpMeaning> parseOpMeaning(StringRef text);

/// What Loopmap knows of an op of IREE or Triton, or null.
const OpMeaning *findPreset(StringRef op);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_OPMEANING_H
