#!/bin/sh
# Builds the wheel from the source distribution, installs it in a new environment outside the checkout, and trains
# and predicts there, also with plugins.
# With arguments, they are installed too, and imported before and after pyptk: open3d, say.
set -eu
unset PYTHONDONTWRITEBYTECODE  # Or each command would compile its imports anew.

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python -m venv env
pip="env/bin/pip --quiet"
# torch and its CUDA libraries are gigabytes, which are linked and not installed again.
packages='import sysconfig; print(sysconfig.get_path("platlib"))'
find "$(python -c "$packages")" -mindepth 1 -maxdepth 1 \
  \( -name torch -o -name 'torch-*' -o -name torchgen -o -name functorch -o -name 'nvidia*' -o -name 'cuda*' -o -name 'triton*' \) \
  -exec ln -s {} "$(env/bin/python -c "$packages")" \;
(cd "$checkout" && python -c "from scikit_build_core.build import build_sdist; build_sdist('$work')") >/dev/null
# At the relative paths of the checkout's build, so that ccache, where it is in use, has the objects.
TMPDIR=$work CCACHE_BASEDIR=$work $pip wheel --no-deps --config-settings build-dir=build/python --wheel-dir wheels pyptk-*.tar.gz
$pip install --no-compile --constraint "$checkout/constraints.txt" wheels/pyptk-*.whl "$@"

PTK_CACHE="$work/cache"
export PTK_CACHE
env/bin/ptk --version
env/bin/python "$checkout/tests/packaging/use_installed.py" pyptk "$@"
[ $# -eq 0 ] || env/bin/python "$checkout/tests/packaging/use_installed.py" "$@" pyptk
echo "The wheel trains and predicts."

env/bin/python "$checkout/tests/packaging/use_plugins.py" "$checkout"
echo "Plugins install into it, train, and are missed by name."
