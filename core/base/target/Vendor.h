//===- Vendor.h - What planning and lowering must know of a back end ------===//

#ifndef LOOPMAP_CORE_BASE_TARGET_VENDOR_H
#define LOOPMAP_CORE_BASE_TARGET_VENDOR_H

#include "core/base/target/Target.h"

namespace loopmap {

/// The layers that compile a kernel ask its `BackEnd` instead.
struct Vendor {
  /// The dialect that kernels are converted to.
  llvm::StringRef dialect;
  /// Whether the CUDA driver loads its code.
  bool runsOnCuda;
  /// Whether `#gpu.address_space<private>` becomes the default address space.
  bool hasGenericPrivateSpace;
  /// Whether LLVM gives workgroup memory the alignment that it presumes.
  bool alignsWorkgroupMemory;
  /// Whether a kernel's name must be one that PTX can spell.
  bool restrictsNames;
  /// Whether MLIR lowers a shuffle rightly whatever its width. If not, the
  /// lanes that exchange values must be a power of two that divides the width.
  bool shufflesAnyWidth;
};

inline constexpr Vendor nvidiaVendor{.dialect = "nvvm",
                                     .runsOnCuda = true,
                                     .hasGenericPrivateSpace = true,
                                     .restrictsNames = true,
                                     .shufflesAnyWidth = true};
inline constexpr Vendor amdVendor{.dialect = "rocdl",
                                  .alignsWorkgroupMemory = true};

inline const Vendor &getVendor(const Target &target) {
  return target.isNvidia ? nvidiaVendor : amdVendor;
}

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_TARGET_VENDOR_H
