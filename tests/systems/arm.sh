#!/usr/bin/env bash
# Run a share of the tests with all of Stair on Arm, under qemu-user, on an x86-64 Debian machine.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
venv=$(realpath "${VENV:-.venv}")
home=$venv/arm
version=3.13
unset PYTHONDONTWRITEBYTECODE PYTHONPATH CI  # without CI, what needs a driver or a browser skips

install_python() {
  if ! command -v micromamba >/dev/null; then
    echo "make test-arm gets its Python from conda-forge: install micromamba, and try again" >&2
    exit 1
  fi
  rm -rf "$home"
  local create=(micromamba create --yes --quiet --root-prefix "$home/mamba" --override-channels -c conda-forge)
  "${create[@]}" --prefix "$home/guest" --platform linux-aarch64 "python=$version"
  # A native Python of the same version installs and compiles for it, many times faster.
  "${create[@]}" --prefix "$home/host" "python=$version" pip
  rm -rf "$home/mamba"

  # Python takes sys.executable from its argument 0. So its children start this script too, and the
  # kernel need not know how to run Arm's programs.
  cat >"$home/guest/bin/emulated" <<'END'
#!/bin/sh
exec qemu-aarch64 -L "${ARM_ROOT:-/usr/aarch64-linux-gnu}" -0 "$0" "${0%/*}/python3" "$@"
END
  chmod +x "$home/guest/bin/emulated"

  local site=$home/guest/lib/python$version/site-packages
  local pip=("$home/host/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action ignore)
  local wanted='
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["test-cpu"], sep="\n")'
  "$home/host/bin/python" -c "$wanted" >"$home/requirements.txt"
  "${pip[@]}" --target "$site" --only-binary :all: --requirement "$home/requirements.txt" \
    --platform=manylinux{2014,_2_{17..34}}_aarch64
  "${pip[@]}" --prefix "$home/guest" --no-deps --no-warn-script-location --editable .
  mv "$site"/bin/* "$home/guest/bin"
  sed -i "1s|.*|#!$home/guest/bin/emulated|" "$home"/guest/bin/{stair,stair-opt,filecheck}
  "$home/host/bin/python" -m compileall -qq "$home/guest/lib/python$version" || true  # some are not for this version
  cp pyproject.toml "$home/installed"
}

# LLVM learns of the processor from /proc/cpuinfo, and an older qemu shows this machine's. It looks
# for each file under ARM_ROOT first, so one that is there describes a Neoverse V2, with SVE.
describe_neoverse_v2() {
  mkdir -p "$1/proc"
  ln -sfn /usr/aarch64-linux-gnu/lib "$1/lib"
  printf '%s\t: %s\n' processor 0 Features 'fp asimd atomics asimddp sve sve2 i8mm' \
    'CPU implementer' 0x41 'CPU variant' 0x0 'CPU part' 0xd4f >"$1/proc/cpuinfo"
}

# No test that compares with ONNX Runtime can be among these: importing it crashes under qemu.
status=0
run_on() {
  echo "On $1:"
  # pytest ends with 5 if the arguments leave none of these tests.
  QEMU_CPU=$1 emulated -m pytest -n auto -k 'not wasm and not webgpu and not opencl' "${@:2}" || [ $? = 5 ] || status=1
}

# The compiler and the linker build what is exported, and bring Arm's C library.
.ci/install gcc-aarch64-linux-gnu libc6-dev-arm64-cross lld-22 qemu-user
cmp --silent pyproject.toml "$home/installed" || install_python
describe_neoverse_v2 "$home/neoverse-v2"
"$home/host/bin/python" -m compileall -qq dialects frontends passes pipelines targets tools
ln -sf "$(command -v aarch64-linux-gnu-gcc)" "$home/guest/bin/cc"  # as on an Arm machine
PATH=$home/guest/bin:$PATH

export STAIR_CACHE_BYTES=0
"$venv/bin/python" tests/systems/reference_models.py write "$home/models"
QEMU_CPU=neoverse-n1 emulated tests/systems/reference_models.py compare "$home/models" --tolerance 1e-4 || status=1

# The runtime, child processes, the cache, files and the commands, with no extension at all.
# qemu aborts if the fork of a process with threads starts a thread, so no such test is among them.
run_on cortex-a72 tests/targets/test_{runtime,saving,calls}.py tests/pipelines/test_cache.py \
  --deselect=tests/targets/test_runtime.py::test_{it_survives_fork,a_run_releases_the_gil} \
  tests/pipelines/test_kernels.py::test_{workers_give_the_same_code,a_script_needs_no_guard} \
  tests/tools/test_commands.py::test_{random_inputs_follow_the_seed,without_an_output_no_file_is_written} "$@"

# With sdot.
run_on neoverse-n1 tests/passes/test_{arm,integer_products}.py tests/systems/apple_code.py \
  tests/passes/test_multiply_by_blocks.py::test_{the_largest_sums_fit_in_16_bits,optimisations_are_optional} "$@"

# With usdot too, and with SVE, which LLVM takes for masks. Emulating pointer authentication is slow,
# and with qemu 7's SME, NumPy's matrix products are wrong.
ARM_ROOT=$home/neoverse-v2 run_on max,pauth=off,sme=off,sve-default-vector-length=16 \
  tests/passes/test_{edge_values,functions,keep_weights_narrow,transposes,winograd}.py \
  tests/passes/test_structured_ops.py::test_{attention_in_one_kernel,narrow_operands} \
  tests/passes/test_integer_products.py::test_integer_products_are_exact \
  tests/passes/test_networks.py::test_mobilenet_example \
  tests/targets/test_standalone.py::test_arms_dot_products_are_exact "$@"
exit $status
