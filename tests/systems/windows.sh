#!/usr/bin/env bash
# Runs the tests in Windows' Python under Wine, on Debian for x86-64. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
venv=$(realpath "${VENV:-.venv}")
home=$venv/windows
python=$home/python
unset PYTHONDONTWRITEBYTECODE PYTHONPATH CI  # without CI, what needs a driver or a browser skips

# MinGW stands in for a user's C compiler, in the tests of exported libraries.
.ci/install gcc-mingw-w64-x86-64-win32 lld-22 wine wine64

# Wine's own C runtime is incomplete, so Python's is used. Its .NET and its browser are not needed.
export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;ucrtbase,msvcp140=n,b;winedbg.exe='
export WINEPATH="Z:$python;Z:$python/Library/bin;Z:$python/Scripts"
export LC_ALL=C.UTF-8  # Wine stores files' names in this encoding
windows_python() { wine "$python/python.exe" "$@" </dev/null 2>&1 | cat; }  # Wine's Python can't write to a file

if [ ! "$home/installed" -nt pyproject.toml ]; then
  command -v micromamba >/dev/null || { echo "install micromamba, which fetches Python for Windows" >&2; exit 1; }
  rm -rf "$home"
  mkdir -p "$home"
  micromamba create --yes --quiet --prefix "$python" --platform win-64 --channel conda-forge --override-channels python=3.12
  rm -rf "$python/lib" "$python/bin"  # micromamba puts pip where Linux has it
  rm "$python/DLLs/_wmi.pyd"          # it calls what Wine 8 lacks, and `platform` does without it

  # Wheels built with Rust take random numbers from a library that Wine 8 lacks. This one forwards.
  printf '!<arch>\n' > "$home/empty.lib"
  lld-link-22 /dll /noentry /machine:x64 /export:ProcessPrng=advapi32.SystemFunction036 \
    "/out:$python/bcryptprimitives.dll" "$home/empty.lib"

  # pip judges markers by this machine, so it would miss colorama, which only Windows needs.
  "$venv/bin/python" -m pip download --quiet --disable-pip-version-check --dest "$home/wheels" \
    --platform win_amd64 --python-version 3.12 --only-binary :all: '.[test-cpu]' colorama
  "$venv/bin/python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$home/wheels" .
  rm -rf build
  wine winecfg -v win10
  windows_python -m ensurepip >/dev/null
  windows_python -m pip --isolated install --quiet --disable-pip-version-check --no-warn-script-location \
    --no-compile --no-index --find-links "Z:$home/wheels" 'stair[test-cpu]'
  # Wine 8 can't run setuptools, so a link stands in for an editable install.
  rm -rf "$python/Lib/site-packages/stair"
  ln -s "$PWD" "$python/Lib/site-packages/stair"
  touch "$home/installed"
fi

export STAIR_CACHE_BYTES=0
"$venv/bin/python" tests/systems/reference_models.py write "$home/models"
windows_python tests/systems/reference_models.py compare "Z:$home/models"
"$venv/bin/python" -m pytest --quiet --tb=short tests/systems/exported_to_windows.py
# That test downloads a model, and the comparison above has run the same one.
windows_python -m pytest -n auto --deselect tests/project/test_real_models.py::test_sentences_are_ranked_by_meaning "$@"
