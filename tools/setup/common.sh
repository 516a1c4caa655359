# shellcheck shell=bash
# Set-up shared by tools/run, tools/test and tools/lint. A group (build, test or lint) names a pair
# of lists in this folder: apt-GROUP.txt and python-GROUP.txt.

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

install_apt_packages() {
  local group wanted installed missing as_root=()
  wanted=$(for group; do grep -v '^#' "$root/tools/setup/apt-$group.txt"; done | sort -u)
  if ! command -v dpkg-query >/dev/null; then
    [[ -d $root/.venv ]] || echo "No apt here. Install your system's equivalents of: ${wanted//$'\n'/ }"
    return
  fi
  installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' |
    sed -n 's/^installed //p' | sort -u)
  mapfile -t missing < <(comm -23 <(echo "$wanted") <(echo "$installed"))
  ((${#missing[@]})) || return 0

  if [[ $(id -u) != 0 ]]; then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing. As root, run: apt-get install ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One broken third-party source fails the update, though the install may well succeed.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
    --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

# A copy of each list in the environment records that it was installed.
install_python_packages() {
  local group list venv=$root/.venv
  # An environment holds absolute paths, so one that was made here is remade after a move.
  if [[ -f $venv/made-in && $(<"$venv/made-in") != "$root" ]]; then rm -r "$venv"; fi
  if [[ ! -x $venv/bin/pip ]]; then
    PATH=/usr/bin:$PATH python3 -m venv "$venv"
    echo "$root" >"$venv/made-in"
  fi
  for group; do
    list=$root/tools/setup/python-$group.txt
    if ! cmp -s "$list" "$venv/python-$group.txt"; then
      echo "Installing the Python packages in ${list#"$root"/}"
      "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$list"
      cp "$list" "$venv/"
    fi
  done
}

# set_up GROUP... waits for any other set-up or build of this checkout, then installs what is
# missing. The lock lasts until the shell exits, so call this and `build` in a subshell.
set_up() {
  mkdir -p "$root/build"
  exec 9>"$root/build/setup.lock"
  flock 9
  install_apt_packages "$@" 9>&-
  install_python_packages "$@" 9>&-
}

# One job a core, as far as each can have 1.5 GB. A container's limits count.
job_count() {
  local jobs kilobytes limit period
  jobs=$(env -u OMP_NUM_THREADS nproc)
  kilobytes=$(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo)
  if read -r limit period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $limit != max ]]; then
    limit=$(((limit + period - 1) / period))
    jobs=$((limit < jobs ? limit : jobs))
  fi
  if read -r limit 2>/dev/null </sys/fs/cgroup/memory.max && [[ $limit != max ]]; then
    kilobytes=$((limit / 1024 < kilobytes ? limit / 1024 : kilobytes))
  fi
  limit=$((kilobytes / 1500000))
  jobs=$((limit < jobs ? limit : jobs))
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs > 1 ? jobs : 1))}"
}

# is_configured FOLDER succeeds if CMake has finished there, for the checkout where it is now.
is_configured() {
  [[ -f $1/build.ninja || -f $1/Makefile ]] &&
    grep -sqxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$1/CMakeCache.txt"
}

# configure FOLDER [OPTION...] keeps the options of an earlier run, but for those given.
configure() {
  local folder=$1 options=()
  shift
  if ! is_configured "$folder"; then
    options=(--fresh -G Ninja)
    if command -v ccache >/dev/null; then
      local -x CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
    fi
  fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "${options[@]}" "$@" 9>&-
}

# build FOLDER TARGET... prints nothing if there is nothing to do.
build() {
  cmake --build "$1" --parallel "$(job_count)" --target "${@:2}" 9>&- |
    sed --unbuffered '/^ninja: no work to do/d'
}
