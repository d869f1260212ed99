#!/bin/sh
# `make image`: builds the image, and prints how to push and install it. Takes REGISTRY, TAG and BUILDER; any may be empty.
set -eu
cd "$(dirname "$0")/.."
registry=${1:-registry.example} builder=$3
registry=${registry%/}
tag=${2:-$(sed -n 's/^appVersion: "\{0,1\}\([^"]*\).*/\1/p' manifests/chart/Chart.yaml)}
image=$registry/waterline:$tag

refuse() { echo "$1" >&2; exit 1; }
matches() { printf '%s\n' "$1" | LC_ALL=C grep -Eqx "$2"; }
matches "$registry" '([A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9a-fA-F:]+\])(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*' ||
  refuse "REGISTRY must be a host and a lower-case path with no scheme, such as registry.example/team."
matches "$tag" '[A-Za-z0-9_][A-Za-z0-9._-]{0,127}' ||
  refuse "TAG must be up to 128 letters, digits, underscores, dots and dashes, and start with neither of the last two."
[ -z "$builder" ] || command -v "$builder" >/dev/null || refuse "BUILDER must name one installed program, such as podman."

# A Docker client may be installed with no engine behind it.
for each in docker podman buildah; do
  if [ -z "$builder" ] && "$each" info >/dev/null 2>&1; then builder=$each; fi
done
[ -n "$builder" ] ||
  refuse "Building the image needs Docker, Podman or Buildah, and none works here. Install one, or start its engine."

"$builder" build --tag "$image" .
cat <<END

Built $image. To install it:
  $builder push $image
  helm install waterline manifests/chart -n waterline-system --create-namespace --set image.registry=$registry --set-string image.tag=$tag --wait
To upgrade, add those image values to your own: see docs/install.md.
END
[ -n "$1" ] || echo "To name a registry that your nodes can pull from: make image REGISTRY=registry.example/team"
