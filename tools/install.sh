# shellcheck shell=bash
# Finds or installs what ./dev needs. Sourced by ./dev.

# Installs the Debian packages that are missing, or says what to install.
install_packages() {
  local package
  local -a missing=() sudo=()
  if ! command -v apt-get >/dev/null; then
    echo "dev: apt-get is not here. If the next step fails, install this system's" \
      "equivalents of these Debian packages: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "dev: installing ${missing[*]}" >&2
  if ! { "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qq -y --no-install-recommends "${missing[@]}"; } >&2; then
    echo "dev: could not install: ${missing[*]}" >&2
    echo "dev: LLVM's packages are also at https://apt.llvm.org. To use an MLIR 22" \
      "from elsewhere, set MLIR_DIR or activate its conda environment." >&2
    exit 1
  fi
}

# Prints the folder of the MLIRConfig.cmake to build against.
find_mlir() {
  if [[ -n ${MLIR_DIR:-} ]]; then
    echo "$MLIR_DIR"
  elif [[ -f ${CONDA_PREFIX:-/nonexistent}/lib/cmake/mlir/MLIRConfig.cmake ]]; then
    echo "$CONDA_PREFIX/lib/cmake/mlir"
  else
    echo /usr/lib/llvm-22/lib/cmake/mlir
  fi
}

install_build_tools() {
  local -a packages=(cmake ninja-build ccache git python3 nlohmann-json3-dev
    libgtest-dev libgmock-dev libboost-context-dev libjemalloc-dev libzstd-dev zlib1g-dev
    libz3-dev)
  if [[ $(find_mlir) == /usr/lib/llvm-22/* ]]; then
    packages+=(libmlir-22-dev mlir-22-tools libpolly-22-dev llvm-22-dev llvm-22-tools clang-22 lld-22)
  else
    packages+=(libisl-dev)
    command -v "${CXX:-c++}" >/dev/null || packages+=(g++)
  fi
  install_packages "${packages[@]}"
}

# Debian 12's Neovim is too old. Without micromamba, the test takes the one on
# PATH, or is skipped.
install_neovim() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/loopmap/nvim
  command -v micromamba >/dev/null || return 0
  [[ -x $prefix/bin/nvim ]] || micromamba create -qy -p "$prefix" -c conda-forge nvim >&2
  export LOOPMAP_NVIM=$prefix/bin/nvim
}

# Prints the folder of a conda-forge package, which it installs if need be.
install_from_conda() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/loopmap/$1
  [[ -x $prefix/bin/$1 ]] || micromamba create -qy -p "$prefix" -c conda-forge "$1" >&2 || return
  echo "$prefix"
}

# Exports the places of code-server, which is VS Code in a browser, and of
# Chromium. What cannot be installed is left unset, and its test is skipped.
install_vscode() {
  command -v chromium >/dev/null || (install_packages chromium fonts-dejavu-core) || true
  : "${LOOPMAP_CHROMIUM:=$(command -v chromium)}"
  : "${LOOPMAP_CODE_SERVER:=$(install_from_conda code-server)}"
  export LOOPMAP_CHROMIUM LOOPMAP_CODE_SERVER
}

# Installs the npm packages of the extension in the given folder. Debian 12's
# Node.js is too old for them, but code-server brings a newer one.
install_node_modules() {
  local prefix
  if ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null; then
    if ! prefix=$(install_from_conda code-server); then
      echo "dev: the VS Code extension needs Node.js 20 or later, with npm" >&2
      return 1
    fi
    export PATH=$prefix/bin:$PATH
  fi
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] ||
    npm --prefix "$1" ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
}

# What is written for other releases is tested against Debian's MLIR 19. Without
# it, that test is skipped.
install_older_mlir() {
  (install_packages mlir-19-tools) || true
}

# The manual calls a built library with it. Without it, that test is skipped.
install_numpy() {
  (install_packages python3-numpy) || true
}

# It installs the wheel as a hook. Without it, that test is skipped.
install_pre_commit() {
  (install_packages pre-commit) || true
}

install_lint_tools() {
  install_packages clang-format-22 clang-tidy-22 shellcheck flake8 mypy python3-numpy
}

# Points CUDA_HOME at a toolkit in the given folder if there is no other, and
# installs it there if it can. Without one, the tests that need it are skipped.
install_cuda_tools() {
  local ptxas
  [[ -z ${CUDA_HOME:-} ]] || return 0
  # A ptxas that is only a wrapper script does not lead to libdevice.
  if ptxas=$(command -v ptxas) && [[ -d $(dirname "$(realpath "$ptxas")")/../nvvm ]]; then
    return
  fi
  if [[ ! -x $1/bin/ptxas ]]; then
    command -v micromamba >/dev/null || return 0
    echo "dev: installing ptxas and libdevice from conda-forge" >&2
    micromamba create -q -y -p "$1" -c conda-forge \
      cuda-nvcc-tools=13.0 cuda-nvdisasm cuda-cudart-dev_linux-64 >&2 || return 0
    # CMake looks again for the header that occupancy is tested against.
    touch -c "$(dirname "$1")/CMakeCache.txt"
  fi
  export CUDA_HOME=$1
}

# Prints the path of a tool, preferring the system's to a version manager's shim.
system_tool() {
  PATH=/usr/bin:$PATH command -v "$1"
}
